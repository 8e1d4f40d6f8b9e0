// The routes that change a group: resets, undo and restore, and pause.
#include "proxy/admin/routes/body.h"
#include "proxy/admin/routes/offset_rows.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;

namespace {

EditOptions options_in(const Fields& body) { return {body.flag("execute"), body.flag("live")}; }

void read_topics(const Fields& body, Reset& reset) {
  if (body.flag("all_topics") == (body.has("topics") && !body.list("topics").empty()))
    throw Refusal(Refusal::invalid, "a reset needs either topics or all_topics");
  if (body.flag("all_topics")) return;
  std::set<std::string> whole;
  for (const json::value& value : body.list("topics")) {
    const Fields topic(value, {"topic", "partitions"});
    std::set<int32_t>& partitions = reset.topics[topic.text("topic")];
    if (!topic.has("partitions")) whole.insert(topic.text("topic"));
    if (!topic.has("partitions")) continue;
    if (topic.list("partitions").empty())
      throw Refusal(Refusal::invalid, "partitions is empty; leave it out for all of them");
    for (const json::value& one : topic.list("partitions"))
      partitions.insert(static_cast<int32_t>(as_number(one, "a partition", 0, std::numeric_limits<int32_t>::max())));
  }
  for (const std::string& topic : whole) reset.topics[topic].clear();
}

Reset read_reset(const Call& call, const Fields& body) {
  using To = Reset::To;
  static const std::map<std::string, To> forms{
      {"earliest", To::earliest}, {"latest", To::latest}, {"current", To::current}, {"offset", To::offset},
      {"shift", To::shift},       {"datetime", To::time}, {"duration", To::time}};
  const auto form = forms.find(body.text("to"));
  if (form == forms.end())
    throw Refusal(Refusal::invalid, "to must be earliest, latest, current, offset, shift, datetime or duration");
  Reset reset{form->second};
  if (reset.to == To::offset || reset.to == To::shift) reset.value = body.number("value");
  if (reset.to == To::time) reset.value = body.number("value", 0, ages);
  if (form->first == "duration")
    reset.value = call.job.environment.wall_clock().time_since_epoch().count() - reset.value;
  read_topics(body, reset);
  return reset;
}

json::object reset(const Call& call) {
  const Fields body = Fields::of_body(call, {"to", "value", "topics", "all_topics", "live", "execute"});
  const Reset wanted = read_reset(call, body);
  return plan_row(reset_offsets(call.job, call.group, wanted, options_in(body)));
}

json::object undo(const Call& call) {
  const Fields body = Fields::of_body(call, {"live", "execute"});
  return plan_row(undo_last_edit(call.job, call.group, options_in(body)));
}

json::object restore(const Call& call) {
  const Fields body = Fields::of_body(call, {"at_ms", "live", "execute"});
  const Timestamp time{std::chrono::milliseconds{body.number("at_ms", 0, ages)}};
  return plan_row(restore_offsets(call.job, call.group, time, options_in(body)));
}

using enum Route::Reach;

}  // namespace

std::span<const Route> change_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"POST", "v1/groups/*/reset", owner, reset},
      {"POST", "v1/groups/*/undo", owner, undo},
      {"POST", "v1/groups/*/restore", owner, restore},
      {"POST", "v1/groups/*/pause", owner,
       [](const Call& call) { return done(call, set_paused(call.job, call.group, true)); }},
      {"POST", "v1/groups/*/resume", owner,
       [](const Call& call) { return done(call, set_paused(call.job, call.group, false)); }},
  });
  return routes;
}

}  // namespace dogear::admin
