// The routes that change a group: resets, undo and restore, pause, and retention.
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/admin/body.h"
#include "proxy/admin/group_calls.h"
#include "proxy/admin/plans.h"
#include "proxy/groups/operating/control.h"
#include "proxy/shards/lag_watch.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace groups;
using shards::OffsetEdits;
using Reset = OffsetEdits::Reset;

namespace {

constexpr int64_t ages = int64_t{1} << 50;  // in milliseconds, so that no sum of times overflows

OffsetEdits::Options options_in(const Fields& body) { return {body.flag("execute"), body.flag("live")}; }

void read_topics(const Fields& body, Reset& reset) {
  if (body.flag("all_topics") == (body.has("topics") && !body.list("topics").empty()))
    throw ApiError(400, "a reset needs either topics or all_topics");
  if (body.flag("all_topics")) return;
  std::set<std::string> whole;
  for (const json::value& value : body.list("topics")) {
    const Fields topic(value, {"topic", "partitions"});
    std::set<int32_t>& partitions = reset.topics[topic.text("topic")];
    if (!topic.has("partitions")) whole.insert(topic.text("topic"));
    if (!topic.has("partitions")) continue;
    if (topic.list("partitions").empty()) throw ApiError(400, "partitions is empty; leave it out for all of them");
    for (const json::value& one : topic.list("partitions"))
      partitions.insert(static_cast<int32_t>(as_number(one, "a partition", 0, std::numeric_limits<int32_t>::max())));
  }
  for (const std::string& topic : whole) reset.topics[topic].clear();
}

Reset read_reset(const Fields& body) {
  using To = Reset::To;
  static const std::map<std::string, To> forms{
      {"earliest", To::earliest}, {"latest", To::latest}, {"current", To::current}, {"offset", To::offset},
      {"shift", To::shift},       {"datetime", To::time}, {"duration", To::time}};
  const auto form = forms.find(body.text("to"));
  if (form == forms.end())
    throw ApiError(400, "to must be earliest, latest, current, offset, shift, datetime or duration");
  Reset reset{form->second};
  if (reset.to == To::offset || reset.to == To::shift) reset.value = body.number("value");
  if (reset.to == To::time) reset.value = body.number("value", 0, ages);
  if (form->first == "duration") reset.value = shards::wall_clock_now().time_since_epoch().count() - reset.value;
  read_topics(body, reset);
  return reset;
}

json::object reset(const Call& call) {
  const Fields body = Fields::of_body(call, {"to", "value", "topics", "all_topics", "live", "execute"});
  const Reset wanted = read_reset(body);
  return edit_offsets(call, call.group, options_in(body), [&](OffsetEdits& edits) { return edits.reset(wanted); });
}

json::object undo(const Call& call) {
  const Fields body = Fields::of_body(call, {"live", "execute"});
  return edit_offsets(call, call.group, options_in(body), &OffsetEdits::undo);
}

json::object restore(const Call& call) {
  const Fields body = Fields::of_body(call, {"at_ms", "live", "execute"});
  const Timestamp time{std::chrono::milliseconds{body.number("at_ms", 0, ages)}};
  return edit_offsets(call, call.group, options_in(body), [&](OffsetEdits& edits) { return edits.restore(time); });
}

json::object pause_or_resume(const Call& call, bool paused) {
  const std::string result = with_local_group(call, [&](Turn& turn, Group& group) -> std::string {
    if (group.control.paused == paused) return paused ? "already paused" : "not paused";
    if (const char* obstacle = paused ? obstacle_to_pause(group) : nullptr)
      throw refusal(group.id, {shards::Moves::Refusal::Kind::not_now, obstacle});
    set_paused(turn, group, paused);
    return paused ? "paused; members give up their partitions at their next heartbeat" : "resumed";
  });
  call.services.lag.hurry();
  return done(call, result);
}

json::object list_retention(const Call& call) {
  const auto held = call.errand.run_with_coordinator({}, [](Turn& turn, Group&, const Coordinator& coordinator) {
    json::array rules;
    for (const RetentionRules::Rule& rule : coordinator.retention().rules()) {
      rules.push_back(
          json::object{{"pattern", json_text(rule.pattern)},
                       {"retention_ms", rule.milliseconds < 0 ? json::value() : json::value(rule.milliseconds)}});
    }
    return json::object{{"default_ms", json_number(turn.settings.offsets_retention)}, {"rules", std::move(rules)}};
  });
  call.services.shards.wait_until_durable({held.until});
  return held.value;
}

// Says in how many partitions of the log.
size_t set_rule(const Call& call, const std::string& pattern, std::optional<int64_t> milliseconds) {
  size_t changed = 0;
  call.services.shards.wait_until_durable(call.errand.run_on_partitions([&](Turn& turn, Coordinator& coordinator) {
    changed += coordinator.set_retention(turn, pattern, milliseconds);
  }));
  return changed;
}

json::object set_retention(const Call& call) {
  constexpr size_t longest_pattern = 1000;
  const Fields body = Fields::of_body(call, {"pattern", "retention_ms"});
  const std::string pattern = body.text("pattern");
  if (pattern.size() > longest_pattern || pattern.contains('\0'))
    throw ApiError(400, "a pattern has at most 1,000 bytes, none of them zero");
  if (!body.all().contains("retention_ms")) throw ApiError(400, "retention_ms is missing; null keeps offsets for ever");
  const int64_t time =
      body.has("retention_ms") ? body.number("retention_ms", 1000, ages) : RetentionRules::Rule::for_ever;
  if (set_rule(call, pattern, time) == 0) throw ApiError(409, "there are 1,000 rules already, which is the limit");
  spdlog::info("by {}: the retention of {} is {}", protocol::quoted(call.request.caller), protocol::quoted(pattern),
               time < 0 ? "for ever" : fmt::format("{} ms", time));
  return {{"result", "the rule is set"}};
}

json::object remove_retention(const Call& call) {
  return {{"removed", set_rule(call, call.parameter("pattern"), std::nullopt)}};
}

HttpResponse finish_removal(const Call& /*call*/, json::object answer) {
  if (answer["removed"].to_number<int64_t>() == 0) throw ApiError(404, "no rule has that pattern");
  return json_response({{"result", "the rule is removed"}});
}

using enum Route::Reach;

}  // namespace

std::span<const Route> change_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"POST", "v1/groups/*/reset", owner, reset},
      {"POST", "v1/groups/*/undo", owner, undo},
      {"POST", "v1/groups/*/restore", owner, restore},
      {"POST", "v1/groups/*/pause", owner, [](const Call& call) { return pause_or_resume(call, true); }},
      {"POST", "v1/groups/*/resume", owner, [](const Call& call) { return pause_or_resume(call, false); }},
      {"GET", "v1/retention", owner, list_retention},  // of the empty group id
      {"POST", "v1/retention", everywhere, set_retention},
      {"DELETE", "v1/retention", everywhere, remove_retention, finish_removal},
  });
  return routes;
}

}  // namespace dogear::admin
