// The routes that say why a group is behind: its lag, its rebalances, and where its offsets have been.
#include <boost/json/value_to.hpp>

#include "proxy/admin/group_calls.h"
#include "proxy/admin/group_reports.h"
#include "proxy/shards/lag_watch.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace groups;

namespace {

void add_backlog(json::object& row, const Backlog& backlog) {
  row["status"] = name_of(backlog.status);
  row["lag"] = or_null(backlog.lag);
  row["age_ms"] = or_null(backlog.age);
  row["catch_up_ms"] = or_null(backlog.catch_up);
}

json::object summary(const GroupLag& group) {
  json::array topics;
  for (const GroupLag::Topic& topic : group.topics) topics.push_back(json_text(topic.name));
  json::array warnings;
  for (const GroupLag::Warning& one : group.warnings)
    warnings.push_back(json::object{{"kind", one.kind}, {"text", json_text(one.text)}});
  json::object row{{"group", json_text(group.id.text)},
                   {"owner", group.local ? "local" : "upstream"},
                   {"type", group.type},
                   {"state", group.state},
                   {"member_count", or_null(group.members)},
                   {"paused", group.paused},
                   {"conflict", json_text_or_null(group.conflict)}};
  add_backlog(row, group);
  row["topics"] = std::move(topics);
  row["warnings"] = std::move(warnings);
  return row;
}

json::object lag_of_all(const Call& call) {
  json::array groups;
  for (const GroupLag& group : call.services.lag.summaries()) {
    if (call.errand.covers(group.id)) groups.push_back(summary(group));
  }
  return {{"groups", std::move(groups)}, {"error", json_text_or_null(call.services.lag.failure())}};
}

json::array partition_rows(const GroupLag& group, const std::vector<Holder>& holders) {
  std::map<TopicPartition, const storage::Participant*> owners;
  for (const Holder& holder : holders) {
    for (const auto& topic : holder.topics) {
      for (const int32_t partition : topic.partitions) owners[{topic.name, partition}] = &holder.member;
    }
  }
  json::array rows;
  for (const GroupLag::Topic& topic : group.topics) {
    for (const PartitionLag& one : topic.partitions) {
      json::object row{{"topic", json_text(topic.name)}, {"partition", one.partition},
                       {"offset", or_null(one.offset)},  {"commit_time_ms", or_null(one.commit_time)},
                       {"start", or_null(one.start)},    {"end", or_null(one.end)}};
      add_backlog(row, one);
      const storage::Participant* owner = owners[{topic.name, one.partition}];
      row["member"] = owner != nullptr ? json_text(owner->id.text) : json::value();
      row["client_id"] = owner != nullptr ? json_text(owner->client_id) : json::value();
      row["host"] = owner != nullptr ? json_text(owner->host) : json::value();
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

std::vector<Holder> upstream_holders(const Call& call) {
  json::object described;
  try {
    described = describe_group(call);
  } catch (const ApiError&) {
    return {};  // the lag is worth having without them
  }
  const auto text = [](const json::value& object, const char* key) { return std::string(object.at(key).as_string()); };
  std::vector<Holder> holders;
  for (const json::value& member : described.at("members").as_array()) {
    Holder& holder = holders.emplace_back();
    holder.member = {MemberId{text(member, "id")}, text(member, "client_id"), text(member, "host")};
    if (member.at("assignment").is_null()) continue;
    for (const json::value& topic : member.at("assignment").as_array())
      holder.topics.push_back({text(topic, "topic"), json::value_to<std::vector<int32_t>>(topic.at("partitions"))});
  }
  return holders;
}

std::vector<Holder> local_holders(const Call& call) {
  return call.errand.run_durably(call.group, [](Turn&, Group& group) {
    return group.membership ? group.membership->holders() : std::vector<Holder>{};
  });
}

json::object lag_of_group(const Call& call) {
  const auto report = call.services.lag.report(call.errand, call.group);
  if (!report) throw no_such_group(call.group);
  const bool runs_upstream = !report->lag.local && report->lag.members != 0;
  const std::vector<Holder> holders = runs_upstream ? upstream_holders(call) : local_holders(call);
  json::object answer = summary(report->lag);
  answer["expires_ms"] = or_null(report->lag.expires);
  answer["error"] = json_text_or_null(call.services.lag.failure());
  answer["partitions"] = partition_rows(report->lag, holders);
  json::array& series = answer["series"].emplace_array();
  for (const auto& [time, lag] : report->series) series.push_back(json::array{json_number(time), lag});
  return answer;
}

json::object who(const storage::Participant& member) {
  return {
      {"id", json_text(member.id.text)}, {"client_id", json_text(member.client_id)}, {"host", json_text(member.host)}};
}

json::object rebalance_row(const Timeline::Rebalance& rebalance, bool finished) {
  const auto id = [](const std::optional<MemberId>& member) {
    return member ? json_text(member->text) : json::value();
  };
  json::array waited_for;
  for (const auto& member : rebalance.waited_for) waited_for.push_back(who(member));
  json::array moved;
  for (const auto& one : rebalance.moved) {
    moved.push_back(json::object{
        {"topic", json_text(one.topic)}, {"partition", one.partition}, {"from", id(one.from)}, {"to", id(one.to)}});
  }
  return {{"began_ms", json_number(rebalance.began)},
          {"duration_ms", json_number(rebalance.ended - rebalance.began)},
          {"finished", finished},
          {"cause", json_text(rebalance.cause)},
          {"member", rebalance.member ? json::value(who(*rebalance.member)) : json::value()},
          {"waited_for", std::move(waited_for)},
          {"members", rebalance.members},
          {"moved_count", rebalance.moved_count},
          {"moved", std::move(moved)}};
}

// A rebalance that is under way shows who it is waiting for.
Timeline::Rebalance so_far(const Turn& turn, const Group& group) {
  constexpr size_t most_shown = 20;
  Timeline::Rebalance rebalance = *group.timeline.under_way();
  rebalance.ended = turn.wall_clock;
  rebalance.members = static_cast<int32_t>(group.membership->size());
  if (auto awaited = group.membership->awaited(); !awaited.empty()) rebalance.waited_for = std::move(awaited);
  rebalance.waited_for.resize(std::min(rebalance.waited_for.size(), most_shown));
  return rebalance;
}

json::object timeline(const Call& call) {
  std::vector<Timeline::Rebalance> finished;
  std::optional<Timeline::Rebalance> open;
  const bool known = call.errand.run_durably(call.group, [&](Turn& turn, Group& group) {
    finished = group.timeline.finished();
    if (group.timeline.under_way() != nullptr && group.membership) open = so_far(turn, group);
    return group.membership || !finished.empty() || !group.history.entries().empty();
  });
  if (!known && !call.services.lag.report(call.errand, call.group)) throw no_such_group(call.group);
  json::array rows;
  for (const Timeline::Rebalance& one : finished) rows.push_back(rebalance_row(one, true));
  if (open) rows.push_back(rebalance_row(*open, false));
  return {{"group", json_text(call.group.text)}, {"rebalances", std::move(rows)}};
}

json::object history_row(int64_t number, const History::Record& record) {
  const auto offset = [](int64_t value) { return value < 0 ? json::value() : json::value(value); };
  json::array offsets;
  for (const auto& topic : record.topics) {
    for (size_t i = 0; const auto& one : topic.positions()) {
      const int64_t before = i < topic.before.size() ? topic.before[i++].offset : -1;
      offsets.push_back(json::object{{"topic", json_text(topic.name)},
                                     {"partition", one.partition},
                                     {"before", offset(before)},
                                     {"offset", offset(one.offset)}});
    }
  }
  return {{"number", number},
          {"time_ms", json_number(record.head.time)},
          {"kind", name_of(record.head.kind())},
          {"by", json_text_or_null(record.by)},
          {"undoes", record.head.undoes != 0 ? json::value(record.head.undoes) : json::value()},
          {"offsets", std::move(offsets)}};
}

json::object history(const Call& call) {
  const bool samples = call.parameter("samples") != "false";
  json::object answer{{"group", json_text(call.group.text)}};
  History::Entries entries;
  const bool known = call.errand.run_durably(call.group, [&](Turn&, Group& group) {
    answer["since_ms"] = or_null(group.history.since(group.offsets));
    answer["undoable"] = or_null(group.history.undoable());
    for (const auto& one : group.history.entries()) {
      if (samples || one.second.head.kind() != History::Kind::sample) entries.insert(entries.end(), one);
    }
    return group.membership || !group.history.entries().empty() || !group.timeline.empty();
  });
  if (!known && !call.services.lag.report(call.errand, call.group)) throw no_such_group(call.group);
  json::array& rows = answer["entries"].emplace_array();
  for (const auto& [number, entry] : entries) rows.push_back(history_row(number, entry.read()));
  return answer;
}

using enum Route::Reach;

}  // namespace

std::span<const Route> lag_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/lag", everywhere, lag_of_all, sorted_by_group},
      {"GET", "v1/groups/*/lag", owner, lag_of_group},
      {"GET", "v1/groups/*/timeline", owner, timeline},
      {"GET", "v1/groups/*/history", owner, history},
  });
  return routes;
}

}  // namespace dogear::admin
