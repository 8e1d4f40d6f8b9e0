// The routes that show and delete groups.
#include "proxy/admin/routes/offset_rows.h"
#include "proxy/peers/link.h"

namespace dogear::admin {

namespace json = boost::json;

using namespace coordinator;

namespace {

json::object group_row(const GroupSummary& group) {
  return {{"group", json_text(group.id.text)},
          {"owner", group.local ? "local" : "upstream"},
          {"state", group.state},
          {"type", group.type},
          {"pinned", group.pinned},
          {"paused", group.paused},
          {"conflict", json_text_or_null(group.conflict)},
          {"mirror_error", json_text_or_null(group.mirror_error)},
          {"member_count", or_null(group.member_count)}};
}

json::object all_groups(const Call& call) {
  const GroupList list = list_groups(call.job);
  json::array rows;
  for (const GroupSummary& group : list.groups)
    rows.emplace_back(group_row(group)).as_object()["ready_to_adopt"] = group.ready_to_adopt;
  return {{"groups", std::move(rows)},
          {"upstream_error", list.upstream_error ? json_text(*list.upstream_error) : json::value()}};
}

json::object member_row(const GroupDescription::Member& member) {
  json::value assignment;
  if (member.assignment) {
    for (json::array& topics = assignment.emplace_array(); const auto& topic : *member.assignment) {
      topics.push_back(json::object{{"topic", json_text(topic.name)},
                                    {"partitions", json::array(topic.partitions.begin(), topic.partitions.end())}});
    }
  }
  return {{"id", json_text(member.id.text)},
          {"client_id", json_text(member.client_id)},
          {"host", json_text(member.host)},
          {"through_dogear", member.through_dogear},
          {"assignment", std::move(assignment)}};
}

json::object one_group(const Call& call) {
  const GroupDescription group = describe_group(call.job, call.group);
  json::object report = group_row(group);
  report["protocol_type"] = json_text(group.protocol_type);
  report["protocol"] = json_text(group.protocol);
  report["all_members_through_dogear"] =
      group.members.empty()
          ? json::value()
          : json::value(std::ranges::all_of(group.members, &GroupDescription::Member::through_dogear));
  std::ranges::transform(group.members, std::back_inserter(report["members"].emplace_array()), member_row);
  for (json::array& offsets = report["offsets"].emplace_array(); const TopicOffsets& topic : group.topics) {
    for (const TopicOffsets::Partition& one : topic.partitions) {
      offsets.push_back(
          json::object{{"topic", json_text(topic.name)},
                       {"partition", one.index},
                       {"offset", one.offset},
                       {"leader_epoch", one.leader_epoch},
                       {"metadata", json_text(one.metadata)},
                       {"commit_time_ms", group.local ? json::value(json_number(one.commit_time)) : json::value()},
                       {"pending", group.local ? json::value(one.pending) : json::value()}});
    }
  }
  if (group.differences) report["differences"] = difference_rows(*group.differences);
  if (const peers::Peers* peers = call.services.peers) report["instance"] = json_text(peers->directory.own_address());
  return report;
}

using enum Route::Reach;

}  // namespace

std::span<const Route> group_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/groups", everywhere, all_groups, sorted_by_group},
      {"GET", "v1/groups/*", owner, one_group},
      {"DELETE", "v1/groups/*", owner, [](const Call& call) { return done(call, delete_group(call.job, call.group)); }},
  });
  return routes;
}

}  // namespace dogear::admin
