// Changes to many groups' offsets. An import is whole or nothing, since each group's change carries its batch number.
#include "proxy/coordinator/offsets/imports.h"

#include <spdlog/spdlog.h>

#include "proxy/coordinator/mirror/mirror.h"
#include "proxy/coordinator/offsets/offset_edits.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

// An import is open from before its first change until after its last.
void set_import_open(const Job& job, int64_t batch, bool open) {
  Shards& shards = job.access->shards();
  const LogPartitions first{shards.partition_of({})};
  shards.wait_until_durable(
      ShardAccess(shards, &first).run_on_partitions([&](StepContext& step, PartitionGroups& state) {
        state.set_import_open(step, batch, open);
      }));
}

std::shared_ptr<OffsetEdits::Known> knowledge_for(size_t groups) {
  constexpr size_t few_groups = 10;  // are asked about one by one
  auto known = std::make_shared<OffsetEdits::Known>();
  if (groups > few_groups) known->listing = std::make_unique<SharedListing>();
  return known;
}

}  // namespace

void import_offsets(const Job& job, const Import& import, EditOptions options,
                    const std::function<void(EditPlan)>& each) {
  const auto known = knowledge_for(import.groups.size());
  for (size_t index = 0; index < import.groups.size(); ++index) {
    if (!job.covers(import.groups[index])) continue;
    each(OffsetEdits(job, import.groups[index], options, known)
             .import(import.changes_of(index), OffsetEdits::Mode::over));
  }
}

size_t replace_offsets(const Job& job, std::map<GroupId, std::vector<OffsetChange>> offsets,
                       const std::optional<GroupId>& only) {
  std::erase_if(offsets, [&](const auto& one) { return !job.covers(one.first); });
  job.mirror.passes().resolve_all_transactions(*job.access, only);
  job.access->run_on_all([&](StepContext&, Group& group) {
    if (!group.offsets.empty() && only.value_or(group.id) == group.id) offsets[group.id];
  });
  const auto known = knowledge_for(offsets.size());
  for (auto& [id, changes] : offsets)
    OffsetEdits(job, id, {.execute = true, .live = true}, known).import(std::move(changes), OffsetEdits::Mode::exactly);
  return offsets.size();
}

void take_back_import(const Job& job, int64_t batch) {
  job.access->run_on_all_durably(
      [&](StepContext& step, Group& group) { groups::take_back_import(step, group, batch); });
}

void import_all_or_nothing(const Job& job, const ImportSteps& steps, bool live) {
  if (const std::optional<GroupId> running = steps.find_running_group(); running && !live)
    throw Refusal(Refusal::not_now, *running, "it has running members; stop them, or use --live. Nothing was imported");
  const auto batch = static_cast<int64_t>(job.environment.random_number() >> 1 | 1);  // above 0
  const auto set_open = [&](bool open) {
    if (!job.access->shards().settings().replicated) set_import_open(job, batch, open);
  };
  set_open(true);
  try {
    steps.apply(batch);
    set_open(false);
  } catch (const std::runtime_error& error) {
    try {
      steps.take_back(batch);
      set_open(false);
    } catch (const std::runtime_error& worse) {
      throw Refusal(Refusal::unavailable,
                    fmt::format("{}. Some groups may have been imported, and could not be put back: {}", error.what(),
                                worse.what()));
    }
    throw;
  }
}

void take_back_open_imports(const Job& job) {
  const auto open = job.access->run_with_partition(
      {}, [](StepContext&, Group&, const PartitionGroups& state) { return state.open_imports(); });
  for (const int64_t batch : open.value) {
    spdlog::warn("an import of offsets was cut short, and is taken back");
    take_back_import(job, batch);
    set_import_open(job, batch, false);
  }
}

}  // namespace dogear::coordinator
