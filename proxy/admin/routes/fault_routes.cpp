// The routes of fault rules, and of the events that tests inject. They exist only with --enable-faults.
#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <boost/json/serialize.hpp>
#include <spdlog/spdlog.h>

#include "protocol/errors.h"
#include "protocol/text.h"
#include "proxy/admin/routes/body.h"
#include "proxy/admin/routes/instances.h"
#include "proxy/admin/routes/waiting.h"
#include "proxy/faults/rules.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;
using faults::FaultRule;
using Action = FaultRule::Action;
using std::chrono::milliseconds;
using enum Route::Reach;

namespace {

constexpr int64_t longest_ms = int64_t{24} * 3600 * 1000;
constexpr int64_t most = std::numeric_limits<int64_t>::max();

faults::Faults& rules_of(const Call& call) {
  if (call.services.faults == nullptr)
    throw Refusal(Refusal::not_now, "faults are off; start dogear with --enable-faults");
  return *call.services.faults;
}

protocol::ApiKey api_named(const std::string& name) {
  for (size_t index = 0; index < protocol::api_key_count; ++index) {
    const protocol::Api* api = protocol::find_api(static_cast<protocol::ApiKey>(index));
    if (api != nullptr && absl::EqualsIgnoreCase(std::string(api->name), name))
      return static_cast<protocol::ApiKey>(index);
  }
  throw Refusal(Refusal::invalid, fmt::format("Kafka has no API {}; they are spelt like OffsetCommit and Heartbeat",
                                              protocol::quoted(name)));
}

void read_action(const Fields& body, FaultRule& rule) {
  const std::array chosen{body.has("error"), body.has("delay_ms"), body.flag("close"), body.flag("drop_reply"),
                          body.flag("hold")};
  if (std::ranges::count(chosen, true) != 1)
    throw Refusal(Refusal::invalid, "a rule needs exactly one action: error, delay, close, drop-reply or hold");
  rule.action = static_cast<Action>(std::ranges::find(chosen, true) - chosen.begin());
  if (rule.action == Action::delay) rule.delay = milliseconds{body.number("delay_ms", 1, longest_ms)};
  if (rule.action != Action::error) return;
  const std::optional<Error> error = protocol::error_named(absl::AsciiStrToUpper(body.text("error")));
  if (!error)
    throw Refusal(Refusal::invalid, fmt::format("Kafka has no error {}; they are spelt like NOT_COORDINATOR",
                                                protocol::quoted(body.text("error"))));
  rule.error = *error;
}

Fields rule_fields(const Call& call) {
  return Fields::of_body(call, {"id", "api", "group", "client_id", "member", "topic", "error", "delay_ms", "close",
                                "drop_reply", "hold", "skip", "times", "probability", "seed", "for_ms"});
}

FaultRule read_rule(const Fields& body) {
  const auto text = [&](std::string_view name) {
    return body.has(name) ? std::optional{body.text(name)} : std::nullopt;
  };
  FaultRule rule{
      .id = body.text("id"), .client_id = text("client_id"), .member = text("member"), .topic = text("topic")};
  if (rule.id.empty()) throw Refusal(Refusal::invalid, "a rule's id must not be empty");
  if (body.has("api")) rule.api = api_named(body.text("api"));
  if (body.has("group")) rule.group = GroupId{body.text("group")};
  read_action(body, rule);
  if (body.has("skip")) rule.skip = body.number("skip", 0, most);
  if (body.has("times")) rule.times = body.number("times", 1, most);
  if (body.has("seed")) rule.seed = body.number("seed", 0, most);
  if (body.has("for_ms")) rule.lifetime = milliseconds{body.number("for_ms", 1, longest_ms)};
  if (body.has("seed") && !body.has("probability"))
    throw Refusal(Refusal::invalid, "a seed is for a probability, and there is none");
  if (!body.has("probability")) return rule;
  const json::value& probability = body.all().at("probability");
  rule.probability = probability.is_number() ? probability.to_number<double>() : 0;
  if (rule.probability <= 0 || rule.probability > 1)
    throw Refusal(Refusal::invalid, "probability must be above 0, and at most 1");
  return rule;
}

json::object rule_row(const faults::Faults::Counted& counted) {
  const FaultRule& rule = counted.rule;
  const auto text = [](const std::optional<std::string>& value) { return value ? json_text(*value) : json::value(); };
  return {{"id", json_text(rule.id)},
          {"api", rule.api ? json_text(protocol::api(*rule.api).name) : json::value()},
          {"group", rule.group ? json_text(rule.group->text) : json::value()},
          {"client_id", text(rule.client_id)},
          {"member", text(rule.member)},
          {"topic", text(rule.topic)},
          {"action", name_of(rule.action)},
          {"error", rule.action == Action::error ? json_text(protocol::name_of(rule.error)) : json::value()},
          {"delay_ms", rule.action == Action::delay ? json::value(rule.delay.count()) : json::value()},
          {"skip", rule.skip},
          {"times", or_null(rule.times)},
          {"probability", rule.probability},
          {"seed", rule.seed},
          {"for_ms", or_null(rule.lifetime)},
          {"matched", counted.matched},
          {"hits", counted.hits},
          {"held", counted.held},
          {"spent", counted.spent}};
}

json::object add_step(const Call& call) {
  rules_of(call).add(read_rule(rule_fields(call)));
  return {};
}

std::optional<std::string> id_in(const Call& call) {
  return call.target.query.contains("id") ? std::optional{call.parameter("id")} : std::nullopt;
}

json::object list_step(const Call& call) {
  json::array rules;
  const std::optional<std::string> id = id_in(call);
  for (const auto& one : rules_of(call).list()) {
    if (!id || one.rule.id == *id) rules.push_back(rule_row(one));
  }
  return {{"rules", std::move(rules)}};
}

constexpr Route add_everywhere{"POST", "v1/faults/add-step", between_instances, add_step};
constexpr Route list_everywhere{"GET", "v1/faults/list-step", between_instances, list_step};

// Each instance has its own copy of a rule, and its own counts.
json::array find_rules(const Call& call, const std::optional<std::string>& id = std::nullopt) {
  json::array rules;
  std::map<std::string, size_t> places;
  for (json::object copies = gather_anew(list_everywhere, call, id ? "id=" + percent_encode(*id) : "", "");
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
  gather_anew(add_everywhere, call, "", json::serialize(rule));
  spdlog::info("by {}: added the fault rule {}", protocol::quoted(call.request.caller),
               protocol::quoted(rule["id"].as_string()));
  return rule_named(call, rule["id"].as_string());
}

json::object remove_rules(const Call& call) {
  const faults::Faults::Removal removal = rules_of(call).remove(id_in(call));
  for (const GroupId& id : removal.outages_ended) resume_timers(call.job, id);
  return {{"found", removal.rules}};
}

json::object release_requests(const Call& call) {
  const std::optional<uint64_t> released = rules_of(call).release(id_in(call));
  return {{"found", int{released.has_value()}}, {"released", released.value_or(0)}};
}

HttpResponse finish_change(const Call& call, json::object answer) {
  if (id_in(call) && answer["found"].to_number<int64_t>() == 0)
    throw Refusal(Refusal::not_found, fmt::format("there is no rule {}", protocol::quoted(*id_in(call))));
  answer.erase("found");
  answer["result"] = answer.contains("released")
                         ? fmt::format("released {} requests", answer["released"].to_number<int64_t>())
                         : "removed";
  return json_response(answer);
}

json::object wait_for_rule(const Call& call) {
  const Fields body = Fields::of_body(call, {"id", "hits", "timeout_ms"});
  const std::string id = body.text("id");
  const int64_t wanted = body.has("hits") ? body.number("hits", 1, most) : 1;
  return wait_until(call, body, fmt::format("rule {} to fire {} times", protocol::quoted(id), wanted), [&] {
    const json::object rule = rule_named(call, id);
    const auto hits = rule.at("hits").to_number<int64_t>();
    return Progress{hits >= wanted, fmt::format("it has matched {} requests, and fired on {}",
                                                rule.at("matched").to_number<int64_t>(), hits)};
  });
}

// Events are injected only where faults are on.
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
  return milliseconds{Fields::of_body(call, {"for_ms"}).number("for_ms", 1, longest_ms)};
}

json::object suspend_group(const Call& call) {
  const Job& job = test_job(call);
  suspend_timers(job, call.group, outage_in(call));
  return {};
}

HttpResponse refuse_its_requests(const Call& call,
                                 json::object /*answer*/) {  // NOLINT(performance-unnecessary-value-param)
  const json::object rule = add_rule(
      call, {{"group", call.group.text}, {"error", "COORDINATOR_NOT_AVAILABLE"}, {"for_ms", outage_in(call).count()}});
  json::object answer = done(call, fmt::format("its coordinator is unavailable for {} ms", outage_in(call).count()));
  answer["rule"] = rule.at("id");
  return json_response(answer);
}

}  // namespace

std::span<const Route> fault_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/faults", here, [](const Call& call) { return json::object{{"rules", find_rules(call)}}; }},
      {"POST", "v1/faults", here, [](const Call& call) { return add_rule(call, rule_fields(call).all()); }},
      {"DELETE", "v1/faults", everywhere, remove_rules, finish_change},
      {"POST", "v1/faults/release", everywhere, release_requests, finish_change},
      {"POST", "v1/faults/wait", here, wait_for_rule},
      add_everywhere,
      list_everywhere,
      {"POST", "v1/groups/*/rebalance", owner, rebalance},
      {"POST", "v1/groups/*/evict", owner, evict},
      {"POST", "v1/groups/*/fence", owner, fence},
      {"POST", "v1/groups/*/expire", owner, expire},
      {"POST", "v1/groups/*/unavailable", owner, suspend_group, refuse_its_requests},
  });
  return routes;
}

}  // namespace dogear::admin
