#include "proxy/admin/routes/offset_rows.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;

json::object plan_row(const EditPlan& plan) {
  json::array changes;
  for (const groups::PlannedChange& one : plan.changes) {
    changes.push_back(json::object{{"topic", json_text(one.request.topic)},
                                   {"partition", one.request.partition},
                                   {"current", or_null(one.current)},
                                   {"new", or_null(one.wanted)},
                                   {"note", json_text_or_null(one.request.note)}});
  }
  json::value undoes;
  if (plan.undone) {
    const auto& [number, event] = *plan.undone;
    undoes = json::object{{"number", number},
                          {"kind", name_of(event.head.kind())},
                          {"time_ms", json_number(event.head.time)},
                          {"by", json_text_or_null(event.by)}};
  }
  return {{"group", json_text(plan.group.text)}, {"action", name_of(plan.kind)},
          {"executed", plan.executed},           {"members", plan.members},
          {"undoes", std::move(undoes)},         {"changes", std::move(changes)}};
}

void add_offset_rows(const GroupOffsets& group, json::array& rows) {
  for (const TopicOffsets& topic : group.topics) {
    for (const TopicOffsets::Partition& one : topic.partitions) {
      if (one.offset < 0) continue;
      rows.push_back(json::object{{"group", json_text(group.id.text)},
                                  {"topic", json_text(topic.name)},
                                  {"partition", one.index},
                                  {"offset", one.offset},
                                  {"leader_epoch", one.leader_epoch},
                                  {"metadata", json_text(one.metadata)}});
    }
  }
}

json::array local_offset_rows(const Call& call, const std::optional<GroupId>& only) {
  std::deque<GroupOffsets> groups = export_local_groups(call.job, only);
  // Every row repeats its group's id.
  constexpr size_t usual_id_bytes = 255;
  size_t long_id_bytes = 0;
  for (const auto& [id, topics] : groups) {
    if (id.text.size() <= usual_id_bytes) continue;
    for (const TopicOffsets& topic : topics) long_id_bytes += id.text.size() * topic.partitions.size();
  }
  if (long_id_bytes > 64 * mebibyte) {
    throw Refusal(
        Refusal::not_now,
        "long group ids would take over 64 MiB of the export; export fewer groups, or use 'groups describe --json'");
  }
  json::array rows;
  for (; !groups.empty(); groups.pop_front()) add_offset_rows(groups.front(), rows);
  return rows;
}

}  // namespace dogear::admin
