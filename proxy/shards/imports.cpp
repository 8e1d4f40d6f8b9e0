#include "proxy/shards/imports.h"

#include <spdlog/spdlog.h>

#include "proxy/groups/operating/resets.h"

namespace dogear::shards {

using namespace groups;

void take_back_import(const Errand& errand, int64_t batch) {
  errand.shards().wait_until_durable(
      errand.run_on_all([&](Turn& turn, Group& group) { groups::take_back_import(turn, group, batch); }));
}

void set_import_open(Shards& shards, int64_t batch, bool open) {
  const Errand::Partitions one{shards.partition_of({})};
  shards.wait_until_durable(Errand(shards, &one).run_on_partitions([&](Turn& turn, Coordinator& coordinator) {
    coordinator.set_import_open(turn, batch, open);
  }));
}

void take_back_open_imports(Shards& shards) {
  const Errand errand(shards);
  const auto open = errand.run_with_coordinator(
      {}, [](Turn&, Group&, const Coordinator& coordinator) { return coordinator.open_imports(); });
  for (const int64_t batch : open.value) {
    spdlog::warn("an import of offsets was cut short, and is taken back");
    take_back_import(errand, batch);
    set_import_open(shards, batch, false);
  }
}

}  // namespace dogear::shards
