// The routes that say who the caller is, and who has done what.
#include <absl/strings/numbers.h>

#include "proxy/admin/routes/audit_rows.h"
#include "proxy/admin/routes/auditing.h"

namespace dogear::admin {

namespace json = boost::json;

namespace {

json::object who_am_i(const Call& call) {
  json::array groups;
  std::ranges::transform(call.user->groups, std::back_inserter(groups), json_text);
  return {{"user", json_text_or_null(call.user->name)},
          {"via", json_text_or_null(call.user->via)},
          {"role", name_of(call.user->role)},
          {"groups", std::move(groups)}};
}

int64_t number_in_query(const Call& call, const std::string& name, int64_t otherwise) {
  int64_t number = otherwise;
  if (call.target.query.contains(name) && (!absl::SimpleAtoi(call.parameter(name), &number) || number < 0))
    throw Refusal(Refusal::invalid, name + " must be a whole number, from 0");
  return number;
}

json::object find_entries(const Call& call) {
  const int64_t since = number_in_query(call, "since_ms", 0);
  const std::optional<GroupId> group = call.group_parameter();
  const std::string user = call.parameter("user");
  json::array rows;
  for (const storage::AuditRecord& one : read_audit(call.job)) {
    if (json_number(one.time) >= since && (!group || one.group == group->text) && (user.empty() || one.user == user))
      rows.push_back(audit_row(one));
  }
  return {{"entries", std::move(rows)}};
}

HttpResponse newest_entries(const Call& call, json::object answer) {
  json::array& all = answer.at("entries").as_array();
  std::vector<std::pair<int64_t, size_t>> order;
  order.reserve(all.size());
  for (const json::value& row : all) order.emplace_back(row.at("time_ms").to_number<int64_t>(), order.size());
  std::ranges::sort(order);
  const size_t count = std::min<size_t>(order.size(), number_in_query(call, "limit", 1000));
  json::array rows;
  for (const auto& [time, index] : std::span(order).last(count)) rows.push_back(std::move(all[index]));
  return json_response({{"entries", std::move(rows)}, {"left_out", order.size() - count}});
}

}  // namespace

json::object audit_row(const storage::AuditRecord& entry) {
  return {{"time_ms", json_number(entry.time)},
          {"action", entry.action},
          {"group", entry.group ? json_text(*entry.group) : json::value()},
          {"user", json_text_or_null(entry.user)},
          {"via", json_text_or_null(entry.via)},
          {"claimed", json_text_or_null(entry.claimed)},
          {"host", json_text(entry.host)},
          {"detail", json_text(entry.detail)}};
}

std::span<const Route> audit_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/me", Route::Reach::here, who_am_i},
      {"GET", "v1/audit", Route::Reach::everywhere, find_entries, newest_entries},
      audit_step,
  });
  return routes;
}

}  // namespace dogear::admin
