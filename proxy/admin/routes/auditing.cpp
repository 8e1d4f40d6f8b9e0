#include "proxy/admin/routes/auditing.h"

#include <boost/json/parse.hpp>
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

// Without "execute", these routes only show a plan.
bool is_preview(const Route& route, const Call& call) {
  if (route.path == "v1/offsets/import") return !call.flag("execute");
  constexpr std::array planned{"v1/groups/*/reset", "v1/groups/*/undo", "v1/groups/*/restore", "v1/groups/*/skip",
                               "v1/groups/*/delete-offsets"};
  if (std::ranges::find(planned, route.path) == planned.end()) return false;
  json::error_code error;
  const json::value body = json::parse(call.request.body, error);
  return !body.is_object() || body.get_object().if_contains("execute") == nullptr || body.at("execute") != true;
}

// The entry's action, which for most routes is the last word of the path.
std::string action_of(const Route& route) {
  const std::string_view word = route.path.substr(route.path.rfind('/') + 1);
  if (word == "*") return "delete";
  if (word == "policies" || word == "retention") return route.method == "POST" ? "set-policy" : "remove-policy";
  if (route.path.starts_with("v1/faults")) return "faults";
  if (route.path.starts_with("v1/snapshots")) return word == "restore" ? "restore-snapshot" : "snapshots";
  return std::string(word.substr(0, word.find("-partitions")));
}

std::string changes_in(const json::object& plan) {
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

// The request's JSON body and query, as text. An import's file is left out.
std::string request_in(const Route& route, const Call& call) {
  std::vector<std::string> parts;
  json::error_code error;
  const json::value body = route.path == "v1/offsets/import" ? json::value() : json::parse(call.request.body, error);
  if (body.is_object() && !body.get_object().empty()) parts.push_back(json::serialize(body));
  for (const auto& [name, value] : call.target.query) {
    if (name != "group") parts.push_back(fmt::format("{}={}", name, value));
  }
  return fmt::to_string(fmt::join(parts, " "));
}

// An entry that cannot be stored is only logged: the change has been made, and its caller must get the answer.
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
    gather_step(audit_step, {call.services, call.request, call.target, {}, call.job}, "", storage::encode_value(entry));
  } catch (const std::runtime_error& error) {
    spdlog::warn("{} unstored={}", coordinator::audit_text(entry), protocol::quoted(error.what()));
  }
}

std::optional<GroupId> group_of(const Route& route, const Call& call) {
  return route.path.contains('*') ? std::optional{call.group} : std::nullopt;
}

// An entry for each group, unless that would take long.
void audit_import(const Call& call, const json::array& plans) {
  constexpr size_t most_entries = 50;
  if (plans.size() > most_entries) return store(call, "import", std::nullopt, fmt::format("{} groups", plans.size()));
  for (const json::value& plan : plans) {
    // See plan_as_text in import_steps.cpp.
    const json::value* text = plan.as_object().if_contains("text");
    store(call, "import", GroupId{plan.at("group").as_string()},
          changes_in((text != nullptr ? json::parse(text->as_string()) : plan).as_object()));
  }
}

void audit_plan(const Route& route, const Call& call, const json::object& plan) {
  const std::string kind(plan.at("action").as_string());
  if (plan.at("executed") == true) {
    const json::value* copies = plan.if_contains("dead_letter_topic");
    const bool has_copied = copies != nullptr && copies->is_string();
    store(call, kind == "delete" ? "delete-offsets" : kind, call.group,
          changes_in(plan) + (has_copied ? ", copied to " + std::string(copies->get_string()) : ""));
  } else if (kind == "skip" &&
             call.user->has_records_of(std::string(plan.at("changes").at(0).at("topic").as_string()))) {
    store(call, "show-records", call.group, request_in(route, call));
  }
}

}  // namespace

void audit_answer(const Route& route, const Call& call, const json::object& answer) {
  if (!may_change_anything(route)) return;
  if (answer.contains("plans")) {
    if (call.flag("execute")) audit_import(call, answer.at("plans").as_array());
    return;
  }
  if (answer.contains("executed")) return audit_plan(route, call, answer);
  if (const json::value* removed = answer.if_contains("removed"); removed != nullptr && *removed == 0) return;
  std::string detail = request_in(route, call);
  if (const json::value* result = answer.if_contains("result"); result != nullptr && route.path.contains('*'))
    detail = fmt::format("{}{}{}", std::string_view(result->as_string()), detail.empty() ? "" : "; ", detail);
  store(call, action_of(route), group_of(route, call), detail);
}

// Some failures are audited too. After one of the cluster or the log (503), the change may have been made. And a skip
// can be refused (409) after it has copied its records to the dead-letter topic.
void audit_failure(const Route& route, const Call& call, const std::exception& error) {
  const unsigned status = status_of(error);
  const bool may_have_copied =
      status == 409 && route.path.ends_with("/skip") && request_in(route, call).contains("dead_letter_topic");
  if (status == 403) {
    spdlog::warn("refused {} {} to {}: {}", route.method, route.path, protocol::quoted(call.user->text()),
                 error.what());
  } else if (may_change_anything(route) && (status == 503 || may_have_copied) && !is_preview(route, call)) {
    store(call, action_of(route), group_of(route, call),
          fmt::format("it failed, perhaps half way: {}; {}", error.what(), request_in(route, call)));
  }
}

json::object take_audit_entry(const Call& call) {
  add_to_audit(call.job, storage::decode_value<AuditRecord>(call.request.body));
  return {};
}

}  // namespace dogear::admin
