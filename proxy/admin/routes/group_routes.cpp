// The routes that show and delete groups.
#include "proxy/admin/routes/offset_rows.h"
#include "proxy/admin/routes/policy_rows.h"
#include "proxy/peers/link.h"

namespace dogear::admin {

namespace json = boost::json;

using namespace coordinator;

namespace {

// Adds the fields that are not null, false or empty. Most groups are not steered, and so need none of them.
void add_if_any(json::object& row, const json::object& fields) {
  for (const auto& [name, value] : fields) {
    if (!value.is_null() && value != false && value != json::array() && value != json::object()) row[name] = value;
  }
}

json::object group_row(const GroupSummary& group) {
  json::object row{{"group", json_text(group.id.text)},
                   {"owner", group.local ? "local" : "upstream"},
                   {"state", group.state},
                   {"type", group.type},
                   {"pinned", group.pinned},
                   {"paused", group.paused},
                   {"conflict", json_text_or_null(group.conflict)},
                   {"mirror_error", json_text_or_null(group.mirror_error)},
                   {"member_count", or_null(group.member_count)}};
  add_if_any(row, {{"partly_paused", group.partly_paused}, {"has_drains", group.has_drains}});
  return row;
}

json::object all_groups(const Call& call) {
  const GroupList list = list_groups(call.job);
  json::array rows;
  for (const GroupSummary& group : list.groups)
    rows.emplace_back(group_row(group)).as_object()["ready_to_adopt"] = group.ready_to_adopt;
  return {{"groups", std::move(rows)},
          {"upstream_error", list.upstream_error ? json_text(*list.upstream_error) : json::value()}};
}

// With `none_is_all`, as for paused topics, an empty list means the whole topic and is shown as null.
json::array topic_rows(const std::vector<protocol::NamedPartitions>& topics, bool none_is_all = false) {
  json::array rows;
  for (const auto& [name, partitions] : topics) {
    rows.push_back(json::object{
        {"topic", json_text(name)},
        {"partitions",
         none_is_all && partitions.empty() ? json::value() : json::array(partitions.begin(), partitions.end())}});
  }
  return rows;
}

json::object drain_row(const storage::Drain& drain) { return {{name_of(drain.by()), json_text(drain.value)}}; }

json::object member_row(const GroupDescription::Member& member, const groups::SteeringReport& steering) {
  const auto found = steering.members.find(member.id);
  const auto steered = found != steering.members.end() ? found->second : groups::SteeringReport::Member{};
  json::object row = participant_row(member);
  row["through_dogear"] = member.through_dogear;
  row["assignment"] = member.assignment ? json::value(topic_rows(*member.assignment)) : json::value();
  add_if_any(row, {{"drained", steered.drained ? json::value(drain_row(*steered.drained)) : json::value()},
                   {"waiting", steered.waiting},
                   {"releasing", topic_rows(steered.releasing)}});
  return row;
}

void add_steering(json::object& report, const GroupDescription& group) {
  json::object policy;
  for (const groups::Policy& one : group.policies) {
    for (const auto& [key, value] : policy_row(one)) {
      if (key == "pattern") continue;
      policy[key] = value;
      policy[std::string(key.substr(0, key.find("_ms"))) + "_pattern"] = json_text(one.pattern);
    }
  }
  const groups::SteeringReport& steering = group.steering;
  json::array drains;
  std::ranges::transform(steering.orders.drains, std::back_inserter(drains), drain_row);
  json::array seats;
  for (const auto& seat : steering.empty_seats) {
    seats.push_back(json::object{{"client_id", json_text(seat.client_id)},
                                 {"assignment", topic_rows(seat.topics)},
                                 {"remaining_ms", json_number(seat.remaining)}});
  }
  add_if_any(report, {{"policy", std::move(policy)},
                      {"steering_obstacle", json_text_or_null(steering.obstacle)},
                      {"paused_partitions", topic_rows(steering.orders.paused, true)},
                      {"drains", std::move(drains)},
                      {"empty_seats", std::move(seats)}});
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
  for (json::array& members = report["members"].emplace_array(); const auto& member : group.members)
    members.push_back(member_row(member, group.steering));
  add_steering(report, group);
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
