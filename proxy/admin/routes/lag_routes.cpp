// The routes that say why a group is behind: its lag, its rebalances, and where its offsets have been.
#include "proxy/admin/routes/offset_rows.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;
using namespace groups;

namespace {

void add_backlog(json::object& row, const Backlog& backlog) {
  row["status"] = name_of(backlog.status);
  row["lag"] = or_null(backlog.lag);
  row["age_ms"] = or_null(backlog.age);
  row["catch_up_ms"] = or_null(backlog.catch_up);
  row["retention_left_ms"] = or_null(backlog.retention_left);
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
                   {"paused_partitions", group.paused_partitions},
                   {"conflict", json_text_or_null(group.conflict)}};
  add_backlog(row, group);
  row["topics"] = std::move(topics);
  row["warnings"] = std::move(warnings);
  return row;
}

json::object lag_of_all(const Call& call) {
  const bool is_loaded = wait_for_lag(call.job);
  json::array groups;
  for (const GroupLag& group : lag_summaries(call.job)) groups.push_back(summary(group));
  return {{"groups", std::move(groups)},
          {"error", json_text_or_null(is_loaded ? lag_failure(call.job)
                                                : "groups are still loading, after a start or a failover")}};
}

json::array partition_rows(const GroupLag& group, const std::vector<MemberAssignment>& assignments) {
  std::map<TopicPartition, const storage::Participant*> owners;
  for (const MemberAssignment& assignment : assignments) {
    for (const auto& topic : assignment.topics) {
      for (const int32_t partition : topic.partitions) owners[{topic.name, partition}] = &assignment.member;
    }
  }
  json::array rows;
  for (const GroupLag::Topic& topic : group.topics) {
    for (const PartitionLag& one : topic.partitions) {
      json::object row{{"topic", json_text(topic.name)}, {"partition", one.partition},
                       {"offset", or_null(one.offset)},  {"commit_time_ms", or_null(one.commit_time)},
                       {"start", or_null(one.start)},    {"end", or_null(one.end)}};
      add_backlog(row, one);
      row["paused"] = one.paused;
      const storage::Participant* owner = owners[{topic.name, one.partition}];
      row["member"] = owner != nullptr ? json_text(owner->id.text) : json::value();
      row["client_id"] = owner != nullptr ? json_text(owner->client_id) : json::value();
      row["host"] = owner != nullptr ? json_text(owner->host) : json::value();
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

json::object lag_of_group(const Call& call) {
  const LagReport report = read_lag(call.job, call.group);
  json::object answer = summary(report.lag);
  answer["expires_ms"] = or_null(report.lag.expires);
  answer["error"] = json_text_or_null(lag_failure(call.job));
  answer["partitions"] = partition_rows(report.lag, report.assignments);
  json::array& series = answer["series"].emplace_array();
  for (const auto& [time, lag] : report.series) series.push_back(json::array{json_number(time), lag});
  return answer;
}

json::object rebalance_row(const storage::RebalanceRecord& rebalance, bool finished) {
  const auto id = [](const std::optional<MemberId>& member) {
    return member ? json_text(member->text) : json::value();
  };
  json::array waited_for;
  for (const auto& member : rebalance.waited_for) waited_for.push_back(participant_row(member));
  json::array moved;
  for (const auto& one : rebalance.moved) {
    moved.push_back(json::object{
        {"topic", json_text(one.topic)}, {"partition", one.partition}, {"from", id(one.from)}, {"to", id(one.to)}});
  }
  return {{"began_ms", json_number(rebalance.began)},
          {"duration_ms", json_number(rebalance.ended - rebalance.began)},
          {"finished", finished},
          {"cause", json_text(rebalance.cause)},
          {"member", rebalance.member ? json::value(participant_row(*rebalance.member)) : json::value()},
          {"waited_for", std::move(waited_for)},
          {"members", rebalance.members},
          {"moved_count", rebalance.moved_count},
          {"moved", std::move(moved)}};
}

json::object timeline(const Call& call) {
  const Rebalances rebalances = read_rebalances(call.job, call.group);
  json::array rows;
  json::array changes;
  for (const storage::RebalanceRecord& one : rebalances.finished)
    (one.without_rebalance == true ? changes : rows).push_back(rebalance_row(one, true));
  if (rebalances.under_way) rows.push_back(rebalance_row(*rebalances.under_way, false));
  return {{"group", json_text(call.group.text)}, {"rebalances", std::move(rows)}, {"changes", std::move(changes)}};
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
          {"note", json_text_or_null(record.note.value_or(""))},
          {"offsets", std::move(offsets)}};
}

json::object history(const Call& call) {
  const OffsetHistory past = read_history(call.job, call.group, call.parameter("samples") != "false");
  json::array rows;
  for (const auto& [number, entry] : past.entries) rows.push_back(history_row(number, entry.read()));
  return {{"group", json_text(call.group.text)},
          {"since_ms", or_null(past.since)},
          {"undoable", or_null(past.undoable)},
          {"entries", std::move(rows)}};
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
