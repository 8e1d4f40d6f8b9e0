#include "proxy/admin/http_api.h"

#include <algorithm>

#include <absl/strings/str_split.h>

#include "proxy/admin/metrics/metrics.h"
#include "proxy/admin/page/assets.h"
#include "proxy/admin/routes/auditing.h"
#include "proxy/admin/routes/instances.h"
#include "proxy/admin/routes/rights.h"
#include "proxy/peers/link.h"

namespace dogear::admin {

namespace json = boost::json;

namespace {

constexpr std::array route_lists{status_routes,   group_routes,    move_routes, lag_routes,    change_routes,
                                 transfer_routes, fault_routes,    wait_routes, record_routes, snapshot_routes,
                                 policy_routes,   steering_routes, audit_routes};

json::object error_body(std::string_view message) { return {{"error", json_text(message)}}; }

HttpResponse error_response(unsigned status, std::string_view message) {
  return json_response(error_body(message), status);
}

bool matches(const Route& route, const Target& target, GroupId& group) {
  const std::vector<std::string> pattern = absl::StrSplit(std::string(route.path), '/');
  group = {};
  return std::ranges::equal(pattern, target.path, [&](const std::string& wanted, const std::string& given) {
    // A browser would remove an id such as ".." from the path, so "-" means that the id is in the query.
    if (wanted == "*")
      group = GroupId{given == "-" && target.query.contains("group") ? target.query.at("group") : given};
    return wanted == "*" || wanted == given;
  });
}

// Fills in the call's group.
const Route& find_route(Call& call) {
  bool known_path = false;
  for (const auto routes : route_lists) {
    for (const Route& route : routes()) {
      if (!matches(route, call.target, call.group)) continue;
      known_path = true;
      if (route.method != call.request.method) continue;
      if (call.group.text.size() > protocol::max_string_size)
        throw Refusal(Refusal::invalid, "a group id has at most 32,767 bytes");
      return route;
    }
  }
  throw known_path ? Refusal(Refusal::wrong_method, "that method is not allowed here")
                   : Refusal(Refusal::not_found, "there is no such route");
}

json::object checked_and_audited(const Route& route, const Call& call) {
  json::object answer;
  try {
    check_rights(route, call);
    answer = gather(route, call);
  } catch (const std::runtime_error& error) {
    audit_failure(route, call, error);
    throw;
  }
  audit_answer(route, call, answer);
  return answer;
}

}  // namespace

std::optional<HttpResponse> HttpApi::answer_at_once(const HttpRequest& request) const {
  const std::optional<Target> target = Target::parse(request.target);
  if (!target) return error_response(400, "the path is malformed");
  if (target->path == std::vector<std::string>{"healthz"} || target->path == std::vector<std::string>{"readyz"}) {
    if (request.method != "GET") return error_response(405, "that method is not allowed here");
    return target->path.front() == "readyz" ? readiness() : HttpResponse{200, "alive\n"};
  }
  // The page has no secret in it, and must be there to ask for the token.
  if (const auto asset =
          target->path.size() == 1 && request.method == "GET" ? find_asset(target->path.front()) : std::nullopt) {
    return HttpResponse{200, std::string(asset->content), std::string(asset->content_type)};
  }
  if (const auto user = guard_.identify(request); !user) return error_response(user.error().first, user.error().second);
  if (phase_ != Phase::serving)
    return error_response(503, phase_ == Phase::starting ? "dogear is starting" : "dogear is stopping");
  return std::nullopt;
}

HttpResponse HttpApi::answer(HttpRequest request) const {
  const Guard::Outcome user = guard_.identify(request);
  if (!user) return error_response(user.error().first, user.error().second);
  request.caller = user->text();
  const Target target = Target::parse(request.target).value();
  try {
    if (target.path == std::vector<std::string>{"metrics"} && request.method == "GET") {
      require_all_groups(*user);
      return {200, render_metrics(services_), "text/plain; version=0.0.4; charset=utf-8"};
    }
    Call call{services_, request, target, {}, services_.coordinator.begin(nullptr, request.caller), &*user};
    const Route& route = find_route(call);
    if (route.is_step()) throw Refusal(Refusal::not_found, "there is no such route");
    json::object answer = checked_and_audited(route, call);
    hide_other_groups(*user, answer);
    return route.finish != nullptr ? route.finish(call, std::move(answer)) : json_response(answer);
  } catch (const std::runtime_error& error) {
    return error_response(status_of(error), error.what());
  }
}

bool HttpApi::takes_a_file(const HttpRequest& head) const {
  const std::optional<Target> target = Target::parse(head.target);
  if (!target || target->path != std::vector<std::string>{"v1", "offsets", "import"}) return false;
  const Guard::Outcome user = guard_.identify(head);
  return user && user->role >= Role::operate;
}

std::string HttpApi::answer_peer(std::string_view message, std::stop_token caller_gone) const {
  try {
    PassedCall passed = PassedCall::decode(message);
    passed.request.caller_gone = std::move(caller_gone);
    const Target target = Target::parse(passed.request.target).value();
    Call call{services_, passed.request, target, {}, services_.coordinator.begin(&passed.scope, passed.request.caller)};
    return encode_answer(200, find_route(call).answer(call));
  } catch (const std::exception& error) {
    return encode_answer(status_of(error), error_body(error.what()));
  }
}

HttpResponse HttpApi::readiness() const {
  const Phase phase = phase_;
  if (phase == Phase::starting) return {503, "starting: loading offsets or waiting for the cluster\n"};
  if (phase == Phase::stopping) return {503, "stopping\n"};
  if (services_.coordinator.log().health() == storage::Log::Health::failed) return {503, "the offset log has failed\n"};
  if (services_.peers != nullptr) {
    if (const std::string why = services_.peers->directory.log().why_not_ready(); !why.empty())
      return {503, why + "\n"};
  }
  return {200, "ready\n"};
}

}  // namespace dogear::admin
