// The routes of fault rules, and of the events that tests inject. They exist only with --enable-faults.
#include <map>

#include <boost/json/serialize.hpp>
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/admin/routes/fault_copies.h"
#include "proxy/admin/routes/fault_rows.h"
#include "proxy/admin/routes/instances.h"
#include "proxy/admin/routes/waiting.h"
#include "proxy/relay/relay.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;
using std::chrono::milliseconds;
using enum Route::Reach;

namespace {

faults::Faults& rules_of(const Call& call) {
  if (call.services.faults == nullptr)
    throw Refusal(Refusal::not_now, "faults are off; start dogear with --enable-faults");
  return *call.services.faults;
}

json::object add_step(const Call& call) {
  faults::FaultRule rule = read_rule(rule_fields(call));
  if (rule.broker && !call.services.relay->brokers().is_listed(*rule.broker))
    throw Refusal(Refusal::invalid, fmt::format("the cluster has no broker {}", *rule.broker));
  rules_of(call).add(std::move(rule));
  return {};
}

std::optional<std::string> id_in(const Call& call) {
  return call.target.query.contains("id") ? std::optional{call.parameter("id")} : std::nullopt;
}

constexpr Route including_non_owners(Route route) {
  route.includes_non_owners = true;
  return route;
}

constexpr Route add_everywhere = including_non_owners({"POST", "v1/faults/add-step", between_instances, add_step});

// Each instance has its own copy of a rule. This merges the copies, and adds up their counts.
json::array find_rules(const Call& call, const std::optional<std::string>& id = std::nullopt) {
  json::array rules;
  std::map<std::string, size_t> places;
  for (json::object copies = gather_step(list_fault_rules_step, call, id ? "id=" + percent_encode(*id) : "", "");
       json::value & copy : copies["rules"].as_array()) {
    const auto [place, is_first] = places.try_emplace(std::string(copy.at("id").as_string()), rules.size());
    if (is_first) {
      rules.push_back(std::move(copy));
      continue;
    }
    json::value& sum = rules[place->second];
    for (const char* count : {"matched", "hits", "held"})
      sum.at(count) = sum.at(count).to_number<int64_t>() + copy.at(count).to_number<int64_t>();
    if (copy.at("spent").as_bool()) sum.at("spent") = true;
  }
  return rules;
}

json::object rule_named(const Call& call, std::string_view id) {
  const json::array found = find_rules(call, std::string(id));
  if (found.empty()) throw Refusal(Refusal::not_found, fmt::format("there is no rule {}", protocol::quoted(id)));
  return found.front().as_object();
}

json::object add_rule(const Call& call, json::object rule) {
  faults::Faults& rules = rules_of(call);
  static std::mutex adding;  // so that instances get concurrent rules in the same order
  const std::scoped_lock lock(adding);
  while (rule["id"].is_null()) {
    if (const std::string id = rules.next_id(); find_rules(call, id).empty()) rule["id"] = id;
  }
  gather_step(add_everywhere, call, "", json::serialize(rule));
  spdlog::info("by {}: added the fault rule {}", protocol::quoted(call.request.caller),
               protocol::quoted(rule["id"].as_string()));
  return rule_named(call, rule["id"].as_string());
}

faults::Faults::HoldOutcome outcome_in(const Call& call) {
  return call.flag("drop") ? faults::Faults::HoldOutcome::dropped : faults::Faults::HoldOutcome::applied;
}

json::object remove_rules(const Call& call) {
  const faults::Faults::Removal removal = rules_of(call).remove(id_in(call), outcome_in(call));
  for (const GroupId& id : removal.outages_ended) resume_timers(call.job, id);
  return {{"found", removal.rules}};
}

json::object release_requests(const Call& call) {
  const std::optional<uint64_t> released = rules_of(call).release(id_in(call), outcome_in(call));
  return {{"found", int{released.has_value()}}, {"released", released.value_or(0)}};
}

HttpResponse finish_change(const Call& call, json::object answer) {
  if (id_in(call) && answer["found"].to_number<int64_t>() == 0)
    throw Refusal(Refusal::not_found, fmt::format("there is no rule {}", protocol::quoted(*id_in(call))));
  answer.erase("found");
  answer["result"] = answer.contains("released")
                         ? fmt::format("{} {} requests", call.flag("drop") ? "dropped" : "released",
                                       answer["released"].to_number<int64_t>())
                         : "removed";
  return json_response(answer);
}

json::object wait_for_rule(const Call& call) {
  const Fields body = Fields::of_body(call, {"id", "hits", "timeout_ms"});
  const std::string id = body.text("id");
  const int64_t wanted = body.has("hits") ? body.number("hits", 1) : 1;
  return wait_until(call, body, fmt::format("rule {} to fire {} times", protocol::quoted(id), wanted), [&] {
    const json::object rule = rule_named(call, id);
    const auto hits = rule.at("hits").to_number<int64_t>();
    return Progress{
        hits >= wanted,
        fmt::format("it has matched {} requests, and fired on {}", rule.at("matched").to_number<int64_t>(), hits),
        std::chrono::milliseconds{1}};
  });
}

// The call's job. Throws Refusal unless faults are on.
const Job& test_job(const Call& call) {
  rules_of(call);
  return call.job;
}

std::string member_in(const Call& call) { return Fields::of_body(call, {"member"}).text("member"); }

json::object rebalance(const Call& call) { return done(call, force_rebalance(test_job(call), call.group)); }

json::object evict(const Call& call) {
  const std::string member = member_in(call);
  return done(call, evict_member(test_job(call), call.group, member));
}

json::object fence(const Call& call) {
  const std::string member = member_in(call);
  return done(call,
              fence_member(test_job(call), call.group, member, [&](const MemberId& id, int32_t epoch, Error error) {
                rules_of(call).add(faults::fencing_rule(call.group, id, epoch, error));
              }));
}

json::object expire(const Call& call) { return done(call, expire_offsets(test_job(call), call.group)); }

milliseconds outage_in(const Call& call) {
  return milliseconds{Fields::of_body(call, {"for_ms"}).number("for_ms", 1, longest_fault_ms)};
}

json::object suspend_group(const Call& call) {
  const Job& job = test_job(call);
  suspend_timers(job, call.group, outage_in(call));
  return {};
}

HttpResponse add_unavailable_rule(const Call& call,
                                  json::object /*answer*/) {  // NOLINT(performance-unnecessary-value-param)
  const json::object rule = add_rule(
      call, {{"group", call.group.text}, {"error", "COORDINATOR_NOT_AVAILABLE"}, {"for_ms", outage_in(call).count()}});
  json::object answer = done(call, fmt::format("its coordinator is unavailable for {} ms", outage_in(call).count()));
  answer["rule"] = rule.at("id");
  return json_response(answer);
}

}  // namespace

json::object own_fault_rules(const Call& call) {
  json::array rules;
  const std::optional<std::string> id = id_in(call);
  for (const auto& one : rules_of(call).list()) {
    if (!id || one.rule.id == *id) rules.push_back(call.flag("used") ? copy_row(one) : rule_row(one));
  }
  return {{"rules", std::move(rules)}};
}

std::span<const Route> fault_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/faults", here, [](const Call& call) { return json::object{{"rules", find_rules(call)}}; }},
      {"POST", "v1/faults", here, [](const Call& call) { return add_rule(call, rule_fields(call).all()); }},
      including_non_owners({"DELETE", "v1/faults", everywhere, remove_rules, finish_change}),
      including_non_owners({"POST", "v1/faults/release", everywhere, release_requests, finish_change}),
      {"POST", "v1/faults/wait", here, wait_for_rule},
      add_everywhere,
      list_fault_rules_step,
      {"POST", "v1/groups/*/rebalance", owner, rebalance},
      {"POST", "v1/groups/*/evict", owner, evict},
      {"POST", "v1/groups/*/fence", owner, fence},
      {"POST", "v1/groups/*/expire", owner, expire},
      {"POST", "v1/groups/*/unavailable", owner, suspend_group, add_unavailable_rule},
  });
  return routes;
}

}  // namespace dogear::admin
