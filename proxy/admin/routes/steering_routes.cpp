// The routes that pause and drain. Single partitions have routes of their own, since an earlier release would ignore
// the body, and pause the whole group.
#include "proxy/admin/routes/body.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;
using storage::Drain;

namespace {

template <bool paused>
json::object pause_group(const Call& call) {
  if (call.request.body.contains("\"topics\""))
    throw Refusal(Refusal::invalid, "this is for the whole group; topics go to pause-partitions and resume-partitions");
  return done(call, set_paused(call.job, call.group, paused));
}

template <auto operation>
json::object pause_some(const Call& call) {
  const groups::TopicChoice topics = topics_in(Fields::of_body(call, {"topics"}).list("topics"));
  if (topics.empty()) throw Refusal(Refusal::invalid, "topics is empty");
  return done(call, operation(call.job, call.group, topics));
}

std::optional<Drain> drain_in(const Fields& body) {
  std::optional<Drain> drain;
  for (const Drain::By by : {Drain::By::client_id, Drain::By::member, Drain::By::host}) {
    if (!body.has(name_of(by))) continue;
    if (drain) throw Refusal(Refusal::invalid, "give only one of client_id, member and host");
    drain = {std::to_underlying(by), body.text(name_of(by))};
  }
  return drain;
}

json::object drain(const Call& call) {
  const Fields body = Fields::of_body(call, {"client_id", "member", "host", "force"});
  const std::optional<Drain> asked = drain_in(body);
  if (!asked) throw Refusal(Refusal::invalid, "a drain needs client_id, member or host");
  return done(call, drain_members(call.job, call.group, *asked,
                                  body.flag("force") ? IfTopicUnread::allow : IfTopicUnread::refuse));
}

json::object undrain(const Call& call) {
  return done(call,
              undrain_members(call.job, call.group, drain_in(Fields::of_body(call, {"client_id", "member", "host"}))));
}

using enum Route::Reach;

}  // namespace

std::span<const Route> steering_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"POST", "v1/groups/*/pause", owner, pause_group<true>},
      {"POST", "v1/groups/*/resume", owner, pause_group<false>},
      {"POST", "v1/groups/*/pause-partitions", owner, pause_some<pause_partitions>},
      {"POST", "v1/groups/*/resume-partitions", owner, pause_some<resume_partitions>},
      {"POST", "v1/groups/*/drain", owner, drain},
      {"POST", "v1/groups/*/undrain", owner, undrain},
  });
  return routes;
}

}  // namespace dogear::admin
