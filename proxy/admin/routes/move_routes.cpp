// The routes that move groups between dogear and the cluster. A plan has a route of its own, since an earlier release
// would ignore a parameter that asks for one, and carry the move out.
#include <spdlog/spdlog.h>

#include "proxy/admin/routes/offset_rows.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;

namespace {

MoveOptions move_options(const Call& call) {
  MoveOptions options{.force = call.flag("force"), .dry_run = call.request.method == "GET"};
  if (!call.target.query.contains("keep")) return options;
  const std::string keep = call.parameter("keep");
  if (keep != "dogear" && keep != "cluster") throw Refusal(Refusal::invalid, "keep must be dogear or cluster");
  options.keep = keep == "dogear" ? groups::Side::dogear : groups::Side::cluster;
  return options;
}

json::object move_row(const GroupId& group, const MoveOutcome& outcome) {
  json::object row{{"group", json_text(group.text)}, {"result", json_text(outcome.result)}};
  if (!outcome.differences.empty()) row["differences"] = difference_rows(outcome.differences);
  return row;
}

template <auto move>
json::object move_one(const Call& call) {
  const MoveOptions options = move_options(call);
  const MoveOutcome outcome = move(call.job, call.group, options);
  if (!options.dry_run) done(call, outcome.result);
  return move_row(call.group, outcome);
}

json::object release_groups(const Call& call) {
  json::array released;
  json::array kept;
  for (const auto& [group, outcome] : release_all(call.job, move_options(call)))
    (outcome ? released : kept).push_back(move_row(group, outcome ? *outcome : MoveOutcome{outcome.error().reason()}));
  return {{"released", released}, {"still_local", kept}};
}

HttpResponse finish_release_all(const Call& call, json::object answer) {
  const size_t released = answer["released"].as_array().size();
  const size_t kept = answer["still_local"].as_array().size();
  const bool dry_run = move_options(call).dry_run;
  const std::string result =
      dry_run ? fmt::format("adoptions would be stopped; {} groups would be released, and {} cannot be compared",
                            released, kept)
              : fmt::format("adoptions are stopped; {} groups released, {} still local", released, kept);
  if (!dry_run) spdlog::info("by an operator: {}", result);
  answer[kept == 0 ? "result" : "error"] = result;
  return json_response(answer, kept == 0 ? 200 : 409);
}

json::object adopt_all(const Call& call) {
  resume_adoptions(call.job);
  spdlog::info("by an operator: adoptions are resumed");
  return {{"result", "no group is pinned; each is adopted at its next join or commit"}};
}

using enum Route::Reach;

}  // namespace

std::span<const Route> move_routes() {
  static constexpr auto routes = std::to_array<Route>({
      {"POST", "v1/groups/*/adopt", owner, move_one<adopt>},
      {"GET", "v1/groups/*/adopt-plan", owner, move_one<adopt>},
      {"POST", "v1/groups/*/release", owner, move_one<release>},
      {"GET", "v1/groups/*/release-plan", owner, move_one<release>},
      {"POST", "v1/adopt-all", everywhere, adopt_all},
      {"POST", "v1/release-all", everywhere, release_groups, finish_release_all},
      {"GET", "v1/release-all-plan", everywhere, release_groups, finish_release_all},
  });
  return routes;
}

}  // namespace dogear::admin
