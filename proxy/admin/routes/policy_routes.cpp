// The routes that show and change policies. Those under v1/retention handle only that one setting.
#include <boost/json/serialize.hpp>
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/admin/routes/body.h"
#include "proxy/admin/routes/policy_rows.h"
#include "proxy/admin/routes/policy_sets.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;
using groups::Policy;
using groups::PolicyChange;

namespace {

// How v1/policies and v1/retention differ in their answers.
struct PolicyView {
  const char* noun;
  const char* list;
  json::array (*rows)(const groups::Policies&);
};

constexpr PolicyView all_settings{"policy", "policies", policies_as_json};
constexpr PolicyView retention_alone{"rule", "rules", retention_rules_as_json};

template <const PolicyView& view>
json::object list_policies(const Call& call) {
  const PolicySettings settings = read_policies(call.job);
  return {{&view == &all_settings ? "default_retention_ms" : "default_ms", or_null(settings.default_retention)},
          {view.list, view.rows(settings.policies)}};
}

// The answer has the first partition's policies. This adds the log's partitions whose policies differ.
template <const PolicyView& view>
HttpResponse add_differences(const Call& call, json::object answer) {
  json::array differences;
  try {
    const std::vector<PolicySet> sets = gather_policy_sets(call.services);
    const auto first = std::ranges::find(sets, 0, [](const PolicySet& one) { return one.partitions.front(); });
    if (first == sets.end()) throw NotCoordinator();
    answer[view.list] = view.rows(first->policies);
    for (const PolicySet& one : sets) {
      if (view.rows(one.policies) == answer[view.list]) continue;
      differences.push_back(json::object{{"partitions", json::array(one.partitions.begin(), one.partitions.end())},
                                         {view.list, view.rows(one.policies)}});
    }
    answer["comparison_error"] = nullptr;
  } catch (const std::runtime_error& error) {
    answer["comparison_error"] = json_text(error.what());
  }
  answer["differences"] = std::move(differences);
  return json_response(answer);
}

json::object set_settings(const Call& call, const Fields& body, const PolicyView& view) {
  const Policy without_settings{body.text("pattern")};
  const Policy policy = policy_in(body.all());
  if (policy == without_settings)
    throw Refusal(Refusal::invalid, "a policy needs calm_ms, retention_ms, new_partitions, start or foreign_commits");
  change_policy(call.job, {PolicyChange::Kind::set, policy});
  spdlog::info("by {}: a policy is set: {}", protocol::quoted(call.request.caller), json::serialize(body.all()));
  return {{"result", fmt::format("the {} is set", view.noun)}};
}

json::object set_policy(const Call& call) {
  return set_settings(
      call, Fields::of_body(call, {"pattern", "retention_ms", "calm_ms", "new_partitions", "start", "foreign_commits"}),
      all_settings);
}

json::object set_retention(const Call& call) {
  const Fields body = Fields::of_body(call, {"pattern", "retention_ms"});
  if (body.has("pattern") && !body.all().contains("retention_ms"))
    throw Refusal(Refusal::invalid, "retention_ms is missing; null keeps offsets for ever");
  return set_settings(call, body, retention_alone);
}

template <PolicyChange::Kind kind>
json::object remove_settings(const Call& call) {
  return {{"removed", change_policy(call.job, {kind, {call.parameter("pattern")}})}};
}

template <const PolicyView& view>
HttpResponse finish_removal(const Call& call, json::object answer) {
  if (answer["removed"].to_number<int64_t>() == 0)
    throw Refusal(Refusal::not_found, fmt::format("no {} has that pattern", view.noun));
  spdlog::info("by {}: the {} for {} is removed", protocol::quoted(call.request.caller), view.noun,
               protocol::quoted(call.parameter("pattern")));
  return json_response({{"result", fmt::format("the {} is removed", view.noun)}});
}

using enum Route::Reach;

}  // namespace

std::span<const Route> policy_routes() {
  using Kind = PolicyChange::Kind;
  static constexpr auto routes = std::to_array<Route>({
      {"GET", "v1/policies", owner, list_policies<all_settings>, add_differences<all_settings>},
      {"POST", "v1/policies", everywhere, set_policy},
      {"DELETE", "v1/policies", everywhere, remove_settings<Kind::remove>, finish_removal<all_settings>},
      {"GET", "v1/retention", owner, list_policies<retention_alone>, add_differences<retention_alone>},
      {"POST", "v1/retention", everywhere, set_retention},
      {"DELETE", "v1/retention", everywhere, remove_settings<Kind::remove_retention>, finish_removal<retention_alone>},
      policy_sets_step,
  });
  return routes;
}

}  // namespace dogear::admin
