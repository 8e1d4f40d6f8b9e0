// The routes that change a group's offsets: reset, skip, undo, restore, delete, and apply for a previewed plan.
#include "protocol/text.h"
#include "proxy/admin/routes/body.h"
#include "proxy/admin/routes/offset_rows.h"
#include "proxy/admin/routes/record_rows.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;

namespace {

EditOptions options_in(const Fields& body) {
  return {.execute = body.flag("execute"),
          .live = body.flag("live"),
          .stuck = body.flag("evict") ? groups::StuckOwners::evict : groups::StuckOwners::wait};
}

groups::TopicChoice topics_or_all(const Fields& body, const std::string& action) {
  if (body.flag("all_topics") == (body.has("topics") && !body.list("topics").empty()))
    throw Refusal(Refusal::invalid, "a " + action + " needs either topics or all_topics");
  return body.flag("all_topics") ? groups::TopicChoice{} : topics_in(body.list("topics"));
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
  if (reset.to == To::time) reset.value = body.number("value", 0, longest_time_ms);
  if (form->first == "duration")
    reset.value = call.job.environment.wall_clock().time_since_epoch().count() - reset.value;
  reset.topics = topics_or_all(body, "reset");
  return reset;
}

json::object reset(const Call& call) {
  const Fields body = Fields::of_body(call, {"to", "value", "topics", "all_topics", "live", "evict", "execute"});
  const Reset wanted = read_reset(call, body);
  return plan_row(reset_offsets(call.job, call.group, wanted, options_in(body)));
}

json::object undo(const Call& call) {
  const Fields body = Fields::of_body(call, {"live", "evict", "execute"});
  return plan_row(undo_last_edit(call.job, call.group, options_in(body)));
}

json::object restore(const Call& call) {
  const Fields body = Fields::of_body(call, {"at_ms", "live", "evict", "execute"});
  const Timestamp time{std::chrono::milliseconds{body.number("at_ms", 0, longest_time_ms)}};
  return plan_row(restore_offsets(call.job, call.group, time, options_in(body)));
}

json::object delete_some(const Call& call) {
  const Fields body = Fields::of_body(call, {"topics", "all_topics", "execute"});
  return plan_row(delete_offsets(call.job, call.group, topics_or_all(body, "delete"), options_in(body)));
}

json::object apply_previewed_plan(const Call& call) {
  const Fields body = Fields::of_body(call, {"plan_id", "live", "evict"});
  return plan_row(apply_plan(call.job, call.group, body.text("plan_id"), options_in(body)));
}

Fields skip_fields(const Call& call) {
  return Fields::of_body(
      call, {"topic", "partition", "count", "from", "dead_letter_topic", "uncommitted", "evict", "execute"});
}

// Records are read and written with dogear's own login, which the caller's ACLs do not limit.
void check_dead_letter_rights(const Call& call) {
  const Fields body = skip_fields(call);
  if (!body.has("dead_letter_topic")) return;
  for (const std::string& topic : {body.text("topic"), body.text("dead_letter_topic")}) {
    if (!call.user->has_records_of(topic)) {
      throw Refusal(Refusal::forbidden, "copying records needs the role admin, or topic " +
                                            protocol::quoted_start(topic) + " in record_topics");
    }
  }
}

HttpResponse hide_records(const Call& call, json::object answer) {
  const bool is_hidden = !call.user->has_records_of(skip_fields(call).text("topic"));
  answer["contents_hidden"] = is_hidden;
  if (is_hidden) remove_contents(answer.at("records").as_array());
  return json_response(answer);
}

json::object skip(const Call& call) {
  const Fields body = skip_fields(call);
  const auto partition = static_cast<int32_t>(body.number("partition", 0, max_int32));
  Skip wanted{.partition = {body.text("topic"), partition}, .uncommitted = body.flag("uncommitted")};
  if (body.has("count")) wanted.count = body.number("count", 1, Skip::max_count);
  if (body.has("from")) wanted.from = body.number("from", 0);
  if (body.has("dead_letter_topic")) wanted.dead_letter_topic = body.text("dead_letter_topic");
  // A foreign record in the replicated log's topic would stop every instance.
  if (const std::string& own = call.services.log_topic;
      wanted.dead_letter_topic == own || wanted.partition.first == own)
    throw Refusal(Refusal::invalid, "topic " + protocol::quoted(own) + " is dogear's own storage");
  const EditPlan plan = skip_records(call.job, call.group, wanted, options_in(body));
  json::object answer = plan_row(plan);
  answer["count"] = wanted.count;
  answer["dead_letter_topic"] = json_text_or_null(wanted.dead_letter_topic.value_or(""));
  answer["records"] = record_rows(plan.records, wanted.count);
  return answer;
}

using enum Route::Reach;

}  // namespace

std::span<const Route> change_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"POST", "v1/groups/*/reset", owner, reset},
      {"POST", "v1/groups/*/undo", owner, undo},
      {"POST", "v1/groups/*/restore", owner, restore},
      {"POST", "v1/groups/*/skip", owner, skip, hide_records, /*only_waits=*/false, check_dead_letter_rights},
      {"POST", "v1/groups/*/delete-offsets", owner, delete_some},
      {"POST", "v1/groups/*/apply", owner, apply_previewed_plan},
  });
  return routes;
}

}  // namespace dogear::admin
