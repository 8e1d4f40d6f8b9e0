#include "proxy/admin/routes/fault_rows.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "protocol/errors.h"
#include "protocol/text.h"

namespace dogear::admin {

namespace json = boost::json;
using faults::FaultRule;
using Action = FaultRule::Action;
using std::chrono::milliseconds;

namespace {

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
  // In the order of FaultRule::Action.
  const std::array chosen{body.has("error"), body.has("delay_ms"), body.flag("close"), body.flag("drop_reply"),
                          body.flag("hold")};
  if (std::ranges::count(chosen, true) != 1)
    throw Refusal(Refusal::invalid, "a rule needs exactly one action: error, delay, close, drop-reply or hold");
  rule.action = static_cast<Action>(std::ranges::find(chosen, true) - chosen.begin());
  if (rule.action == Action::delay) rule.delay = milliseconds{body.number("delay_ms", 1, longest_fault_ms)};
  if (rule.action != Action::error) return;
  const std::optional<Error> error = protocol::error_named(absl::AsciiStrToUpper(body.text("error")));
  if (!error)
    throw Refusal(Refusal::invalid, fmt::format("Kafka has no error {}; they are spelt like NOT_COORDINATOR",
                                                protocol::quoted(body.text("error"))));
  rule.error = *error;
}

const std::initializer_list<std::string_view> rule_field_names{
    "id",       "api",   "group",      "client_id", "member", "topic", "partitions",  "broker", "applied", "error",
    "delay_ms", "close", "drop_reply", "hold",      "skip",   "times", "probability", "seed",   "for_ms"};

}  // namespace

Fields rule_fields(const Call& call) { return Fields::of_body(call, rule_field_names); }

FaultRule read_rule(const Fields& body) {
  const auto text = [&](std::string_view name) {
    return body.has(name) ? std::optional{body.text(name)} : std::nullopt;
  };
  const std::string apis = text("api").value_or("");
  FaultRule rule{
      .id = body.text("id"), .client_id = text("client_id"), .member = text("member"), .topic = text("topic")};
  if (rule.id.empty()) throw Refusal(Refusal::invalid, "a rule's id must not be empty");
  for (const absl::string_view name : absl::StrSplit(apis, ',', absl::SkipWhitespace()))
    rule.apis.push_back(api_named(std::string(absl::StripAsciiWhitespace(name))));
  if (body.has("api") && rule.apis.empty()) throw Refusal(Refusal::invalid, "api is empty");
  if (body.has("partitions")) {
    for (const json::value& one : body.list("partitions"))
      rule.partitions.insert(static_cast<int32_t>(as_number(one, "a partition", 0, max_int32)));
    if (!rule.topic || rule.partitions.empty())
      throw Refusal(Refusal::invalid, "partitions need a topic, and must not be empty");
  }
  if (body.has("broker")) rule.broker = static_cast<BrokerId>(body.number("broker", 0, max_int32));
  rule.is_applied = body.flag("applied");
  if (body.has("group")) rule.group = GroupId{body.text("group")};
  read_action(body, rule);
  if (body.has("skip")) rule.skip = body.number("skip", 0);
  if (body.has("times")) rule.times = body.number("times", 1);
  if (body.has("seed")) rule.seed = body.number("seed", 0);
  if (body.has("for_ms")) rule.lifetime = milliseconds{body.number("for_ms", 1, longest_fault_ms)};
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
  std::string apis;
  for (const protocol::ApiKey key : rule.apis) apis += (apis.empty() ? "" : ",") + std::string(protocol::api(key).name);
  return {{"id", json_text(rule.id)},
          {"api", json_text_or_null(apis)},
          {"group", rule.group ? json_text(rule.group->text) : json::value()},
          {"client_id", text(rule.client_id)},
          {"member", text(rule.member)},
          {"topic", text(rule.topic)},
          {"partitions",
           rule.partitions.empty() ? json::value() : json::array(rule.partitions.begin(), rule.partitions.end())},
          {"broker", or_null(rule.broker)},
          {"applied", rule.is_applied},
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

json::object copy_row(const faults::Faults::Counted& counted) {
  json::object row = rule_row(counted);
  const auto [matched, fired, time] = counted.used;
  row["used"] = json::object{{"matched", matched}, {"fired", fired}, {"ms", time.count()}};
  return row;
}

faults::Faults::Copy copy_in(const json::object& row) {
  json::object fields;
  for (const std::string_view name : rule_field_names) {
    if (const json::value* value = row.if_contains(name)) fields[name] = *value;
  }
  if (const json::string& action = row.at("action").as_string(); action != "error" && action != "delay")
    fields[action] = true;
  FaultRule rule = read_rule(Fields(std::move(fields), rule_field_names));
  if (const json::value* used = row.if_contains("used")) {
    return {std::move(rule),
            {used->at("matched").to_number<uint64_t>(), used->at("fired").to_number<uint64_t>(),
             milliseconds{used->at("ms").to_number<int64_t>()}}};
  }
  if (rule.lifetime) throw Refusal(Refusal::invalid, "an earlier release does not say how much of its time is left");
  return {std::move(rule), {row.at("matched").to_number<uint64_t>(), row.at("hits").to_number<uint64_t>()}};
}

}  // namespace dogear::admin
