// The route with which a test waits for a group.
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/admin/routes/waiting.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;

namespace {

json::object wait(const Call& call) {
  const Fields body = Fields::of_body(call, {"members", "topic", "partition", "offset", "no_lag", "timeout_ms"});
  if (int{body.has("members")} + int{body.has("offset")} + int{body.flag("no_lag")} != 1)
    throw Refusal(Refusal::invalid, "wait for exactly one of members, offset and no_lag");
  if ((body.has("partition") && !body.has("offset")) || (body.has("topic") && body.has("members")))
    throw Refusal(Refusal::invalid, "partition goes with offset, and topic with offset or no_lag");
  const std::string group = "group " + protocol::quoted(call.group.text);
  if (body.has("members")) {
    const auto members = static_cast<size_t>(body.number("members", 0, max_int32));
    return wait_until(call, body, fmt::format("{} to be stable with {} members", group, members),
                      [&] { return check_members(call.job, call.group, members); });
  }
  if (body.flag("no_lag")) {
    const auto topics = body.has("topic") ? std::set{body.text("topic")} : std::set<std::string>{};
    return wait_until(call, body, group + " to have no lag",
                      [&] { return check_no_lag(call.job, call.group, topics); });
  }
  const std::string topic = body.text("topic");
  const auto partition = static_cast<int32_t>(body.number("partition", 0, max_int32));
  const int64_t offset = body.number("offset", 0);
  return wait_until(call, body,
                    fmt::format("{} to commit offset {} of partition {} of topic {}", group, offset, partition,
                                protocol::quoted(topic)),
                    [&] { return check_offset(call.job, call.group, {topic, partition}, offset); });
}

}  // namespace

std::span<const Route> wait_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"POST", "v1/groups/*/wait", Route::Reach::owner, wait, nullptr, /*only_waits=*/true},
  });
  return routes;
}

}  // namespace dogear::admin
