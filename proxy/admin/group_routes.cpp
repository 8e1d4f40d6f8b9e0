// The routes that show groups, and move them between dogear and the cluster.
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/admin/group_calls.h"
#include "proxy/admin/group_reports.h"
#include "proxy/relay/peers/link.h"

namespace dogear::admin {

namespace json = boost::json;
using shards::Moves;

namespace {

Moves::Force force(const Call& call) {
  if (call.services.shards.policy().isolated)
    throw ApiError(409, "an ephemeral dogear moves no group to or from the cluster");
  return call.flag("force") ? Moves::Force::yes : Moves::Force::no;
}

json::object describe_on_owner(const Call& call) {
  json::object report = describe_group(call);
  if (const relay::Peers* peers = call.services.peers) report["instance"] = json_text(peers->directory.own_address());
  return report;
}

json::object release_all(const Call& call) {
  json::array released;
  json::array kept;
  for (const auto& [group, outcome] : moves(call).release_all(force(call))) {
    (outcome ? released : kept)
        .push_back(json::object{{"group", json_text(group.text)},
                                {"result", json_text(outcome ? *outcome : outcome.error().message)}});
  }
  return {{"released", released}, {"still_local", kept}};
}

HttpResponse finish_release_all(const Call& /*call*/, json::object answer) {
  const size_t kept = answer["still_local"].as_array().size();
  const std::string result = fmt::format("adoptions are stopped; {} groups released, {} still local",
                                         answer["released"].as_array().size(), kept);
  spdlog::info("by an operator: {}", result);
  answer[kept == 0 ? "result" : "error"] = result;
  return json_response(answer, kept == 0 ? 200 : 409);
}

json::object adopt_all(const Call& call) {
  if (call.services.shards.policy().observe_only) throw ApiError(409, "dogear runs with --observe-only");
  moves(call).resume_adoptions();
  spdlog::info("by an operator: adoptions are resumed");
  return {{"result", "no group is pinned; each is adopted at its next join or commit"}};
}

using enum Route::Reach;

}  // namespace

std::span<const Route> group_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/groups", everywhere, list_groups, sorted_by_group},
      {"GET", "v1/groups/*", owner, describe_on_owner},
      {"DELETE", "v1/groups/*", owner,
       [](const Call& call) { return done(call, moves(call).remove(call.group, call.request.caller)); }},
      {"POST", "v1/groups/*/adopt", owner,
       [](const Call& call) { return done(call, moves(call).adopt(call.group, force(call))); }},
      {"POST", "v1/groups/*/release", owner,
       [](const Call& call) { return done(call, moves(call).release(call.group, force(call))); }},
      {"POST", "v1/adopt-all", everywhere, adopt_all},
      {"POST", "v1/release-all", everywhere, release_all, finish_release_all},
  });
  return routes;
}

}  // namespace dogear::admin
