#include "proxy/admin/routes/offset_rows.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;

json::object participant_row(const storage::Participant& member) {
  return {
      {"id", json_text(member.id.text)}, {"client_id", json_text(member.client_id)}, {"host", json_text(member.host)}};
}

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
  json::array owners;
  std::ranges::transform(plan.disturbance.owners, std::back_inserter(owners), participant_row);
  return {{"group", json_text(plan.group.text)},
          {"action", name_of(plan.kind)},
          {"executed", plan.executed},
          {"members", plan.members},
          {"undoes", std::move(undoes)},
          {"changes", std::move(changes)},
          {"owners", std::move(owners)},
          {"all_rejoin", json_text_or_null(plan.disturbance.everybody)},
          {"plan_id", json_text_or_null(plan.id)},
          {"creates_group", plan.creates_group},
          {"warnings", json::array(plan.warnings.begin(), plan.warnings.end())}};
}

json::array difference_rows(const std::vector<groups::Difference>& differences) {
  // How many records a consumer that had reached the `lost` offset would repeat or skip, if `kept` is chosen.
  const auto cost = [](std::optional<int64_t> kept, std::optional<int64_t> lost) -> json::value {
    if (kept.value_or(-1) < 0 || lost.value_or(-1) < 0) return nullptr;
    return json::object{{"repeats", std::max<int64_t>(*lost - *kept, 0)},
                        {"skips", std::max<int64_t>(*kept - *lost, 0)}};
  };
  json::array rows;
  for (const groups::Difference& one : differences) {
    rows.push_back(json::object{{"topic", json_text(one.topic)},
                                {"partition", one.partition},
                                {"dogear", or_null(one.ours)},
                                {"cluster", or_null(one.theirs)},
                                {"agreed", or_null(one.agreed)},
                                {"keep_dogear", cost(one.ours, one.theirs)},
                                {"keep_cluster", cost(one.theirs, one.ours)},
                                {"kept", one.kept == groups::Side::dogear ? "dogear" : "cluster"}});
  }
  return rows;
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
  // Every row repeats its group's id, so very long ids could make a huge export.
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
