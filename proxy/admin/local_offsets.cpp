#include "proxy/admin/local_offsets.h"

#include "proxy/groups/transactions.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace groups;

void take_in_transactions(const Call& call, const std::optional<GroupId>& only) {
  std::vector<GroupId> ids;
  call.errand.run_on_all([&](Turn&, Group& group) {
    if (has_candidates(group) && only.value_or(group.id) == group.id) ids.push_back(group.id);
  });
  call.services.mirror.passes().resolve_transactions(call.errand, ids);
}

json::array local_offsets(const Call& call, const std::optional<GroupId>& only) {
  take_in_transactions(call, only);
  json::array rows;
  call.services.shards.wait_until_durable(call.errand.run_on_all([&](Turn&, Group& group) {
    if (only && *only != group.id) return;
    for (const auto& [topic, offsets] : group.offsets.topics()) {
      for (const Offset& one : offsets) {
        if (one.offset >= 0)
          rows.push_back(export_row(group.id, topic, one.partition, one.offset, one.leader_epoch, one.metadata()));
      }
    }
  }));
  return rows;
}

json::object export_row(const GroupId& group, std::string_view topic, int32_t partition, int64_t offset, int32_t epoch,
                        std::string_view metadata) {
  return {{"group", json_text(group.text)}, {"topic", json_text(topic)},
          {"partition", partition},         {"offset", offset},
          {"leader_epoch", epoch},          {"metadata", json_text(metadata)}};
}

}  // namespace dogear::admin
