#include "proxy/admin/routes/auditing.h"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "proxy/admin/routes/instances.h"
#include "storage/records/key_value.h"

namespace dogear::admin {

namespace json = boost::json;
using storage::AuditRecord;

namespace {

constexpr size_t longest_detail = 1000;

bool may_change_anything(const Route& route) { return route.method != "GET" && !route.path.ends_with("/wait"); }

// Mostly the last word of its path.
std::string action_of(const Route& route) {
  const std::string_view word = route.path.substr(route.path.rfind('/') + 1);
  if (word == "*") return "delete";
  if (word == "policies" || word == "retention") return route.method == "POST" ? "set-policy" : "remove-policy";
  if (route.path.starts_with("v1/faults")) return "faults";
  if (route.path.starts_with("v1/snapshots")) return word == "restore" ? "restore-snapshot" : "snapshots";
  return std::string(word.substr(0, word.find("-partitions")));
}

std::string changes_in(const json::value& plan) {
  std::vector<std::string> shown;
  const json::array& changes = plan.at("changes").as_array();
  const auto offset = [](const json::value& one) { return one.is_null() ? "none" : json::serialize(one); };
  for (const json::value& one : std::span(changes).first(std::min<size_t>(changes.size(), 5))) {
    shown.push_back(fmt::format("{}:{} from {} to {}", std::string_view(one.at("topic").as_string()),
                                one.at("partition").to_number<int64_t>(), offset(one.at("current")),
                                offset(one.at("new"))));
  }
  if (changes.size() > shown.size()) shown.push_back(fmt::format("and {} more", changes.size() - shown.size()));
  return fmt::to_string(fmt::join(shown, ", "));
}

// What was asked for, unless it is a file.
std::string request_in(const Route& route, const Call& call) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : call.target.query) {
    if (name != "group") parts.push_back(fmt::format("{}={}", name, value));
  }
  if (route.path != "v1/offsets/import" && call.request.body.size() > 2) parts.push_back(call.request.body);
  return fmt::to_string(fmt::join(parts, " "));
}

// The change has been made, so its caller is told of that whatever becomes of the entry.
void store(const Call& call, std::string action, std::optional<GroupId> group, const std::string& detail) {
  const User& user = *call.user;
  const AuditRecord entry{.time = call.job.environment.wall_clock(),
                          .action = std::move(action),
                          .group = group ? std::optional{group->text} : std::nullopt,
                          .detail = std::string(protocol::utf8_prefix(detail, longest_detail)),
                          .user = user.name,
                          .via = user.via,
                          .claimed = user.claimed,
                          .host = user.host};
  try {
    gather_anew(audit_step, {call.services, call.request, call.target, {}, call.job}, "", storage::encode_value(entry));
  } catch (const std::runtime_error& error) {
    spdlog::warn("{} unstored={}", coordinator::audit_text(entry), protocol::quoted(error.what()));
  }
}

std::optional<GroupId> group_of(const Route& route, const Call& call) {
  return route.path.contains('*') ? call.group : call.group_parameter();
}

}  // namespace

void audit_answer(const Route& route, const Call& call, const json::object& answer) {
  if (!may_change_anything(route)) return;
  std::string action = action_of(route);
  std::string detail = request_in(route, call);
  if (const json::value* plans = answer.if_contains("plans")) {
    if (!call.flag("execute")) return;
    std::vector<std::string_view> groups;
    for (const json::value& plan : plans->as_array()) groups.emplace_back(plan.at("group").as_string());
    detail = fmt::format("{} groups: {}", groups.size(), fmt::join(groups, ", "));
  } else if (const json::value* executed = answer.if_contains("executed")) {
    if (*executed == false && action != "skip") return;
    const std::string_view kind = answer.at("action").as_string();
    action = *executed == false ? "show-records" : kind == "delete" ? "delete-offsets" : kind;
    if (*executed == true) detail = changes_in(answer);
  } else if (const json::value* removed = answer.if_contains("removed"); removed != nullptr && *removed == 0) {
    return;
  } else if (const json::value* result = answer.if_contains("result"); result != nullptr && route.path.contains('*')) {
    detail = fmt::format("{}{}{}", std::string_view(result->as_string()), detail.empty() ? "" : "; ", detail);
  }
  store(call, std::move(action), group_of(route, call), detail);
}

// After a failure of the cluster or the log, the change may have been made.
void audit_failure(const Route& route, const Call& call, const std::exception& error) {
  if (status_of(error) == 403) {
    spdlog::warn("refused {} {} to {}: {}", route.method, route.path, protocol::quoted(call.user->text()),
                 error.what());
  } else if (may_change_anything(route) && status_of(error) == 503) {
    store(call, action_of(route), group_of(route, call),
          fmt::format("it failed, perhaps half way: {}; {}", error.what(), request_in(route, call)));
  }
}

json::object take_audit_entry(const Call& call) {
  add_to_audit(call.job, storage::decode_value<AuditRecord>(call.request.body));
  return {};
}

}  // namespace dogear::admin
