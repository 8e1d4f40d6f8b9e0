#include "proxy/admin/local_offsets.h"

#include <deque>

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

std::vector<CopiedTopic> copy_offsets(const Group& group) {
  std::vector<CopiedTopic> topics;
  topics.reserve(group.offsets.topics().size());
  for (const auto& [name, offsets] : group.offsets.topics()) {
    std::vector<CopiedOffset>& copies = topics.emplace_back(name).offsets;
    copies.reserve(offsets.size());
    for (const Offset& one : offsets)
      copies.push_back({one.partition, one.leader_epoch, one.offset, one.commit_time, std::string(one.metadata())});
  }
  return topics;
}

json::array local_offsets(const Call& call, const std::optional<GroupId>& only) {
  take_in_transactions(call, only);
  std::deque<std::pair<GroupId, std::vector<CopiedTopic>>> copies;
  call.services.shards.wait_until_durable(call.errand.run_on_all([&](Turn&, Group& group) {
    if (!only || *only == group.id) copies.emplace_back(group.id, copy_offsets(group));
  }));
  // Every row repeats its group's id.
  constexpr size_t usual_id_bytes = 255;
  constexpr size_t max_long_id_bytes = size_t{64} << 20;
  size_t long_id_bytes = 0;
  for (const auto& [id, topics] : copies) {
    if (id.text.size() <= usual_id_bytes) continue;
    for (const CopiedTopic& topic : topics) long_id_bytes += id.text.size() * topic.offsets.size();
  }
  if (long_id_bytes > max_long_id_bytes) {
    throw ApiError(
        409,
        "long group ids would take over 64 MiB of the export; export fewer groups, or use 'groups describe --json'");
  }
  json::array rows;
  for (; !copies.empty(); copies.pop_front()) {
    for (const auto& [id, topics] = copies.front(); const CopiedTopic& topic : topics) {
      for (const CopiedOffset& one : topic.offsets) {
        if (one.offset >= 0)
          rows.push_back(export_row(id, topic.name, one.partition, one.offset, one.leader_epoch, one.metadata));
      }
    }
  }
  return rows;
}

json::object export_row(const GroupId& group, std::string_view topic, int32_t partition, int64_t offset, int32_t epoch,
                        std::string_view metadata) {
  return {{"group", json_text(group.text)}, {"topic", json_text(topic)},
          {"partition", partition},         {"offset", offset},
          {"leader_epoch", epoch},          {"metadata", json_text(metadata)}};
}

}  // namespace dogear::admin
