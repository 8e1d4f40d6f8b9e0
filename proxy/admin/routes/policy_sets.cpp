#include "proxy/admin/routes/policy_sets.h"

#include <boost/json/value_to.hpp>

#include "proxy/admin/routes/instances.h"
#include "proxy/admin/routes/policy_rows.h"

namespace dogear::admin {

namespace json = boost::json;
using namespace coordinator;
using groups::Policies;
using groups::Policy;

namespace {

// An older release has only `rules`, whose rows are like those of `policies`.
PolicySet policy_set_from(const json::value& set) {
  std::vector<Policy> policies;
  for (const json::value& row : set.at(set.as_object().contains("policies") ? "policies" : "rules").as_array())
    policies.push_back(policy_in(row.as_object()));
  return {{std::move(policies), set.at("version").to_number<int64_t>()},
          json::value_to<std::vector<int32_t>>(set.at("partitions"))};
}

}  // namespace

json::array policies_as_json(const Policies& policies) {
  json::array rows;
  std::ranges::transform(policies.all(), std::back_inserter(rows), policy_row);
  return rows;
}

json::array retention_rules_as_json(const Policies& policies) {
  json::array rows;
  for (const Policy& one : policies.all()) {
    if (one.retention_ms) rows.push_back(policy_row({one.pattern, one.retention_ms}));
  }
  return rows;
}

json::object own_policy_sets(const Call& call) {
  json::array rows;
  for (const PolicySet& one : read_policy_sets(call.job)) {
    rows.push_back(json::object{{"version", one.policies.version()},
                                {"rules", retention_rules_as_json(one.policies)},
                                {"policies", policies_as_json(one.policies)},
                                {"partitions", json::array(one.partitions.begin(), one.partitions.end())}});
  }
  return {{"sets", std::move(rows)}};
}

std::vector<PolicySet> gather_policy_sets(const Services& services) {
  try {
    const json::object answer = gather_background_step(policy_sets_step, services, "");
    std::vector<PolicySet> sets;
    std::ranges::transform(answer.at("sets").as_array(), std::back_inserter(sets), policy_set_from);
    return sets;
  } catch (const Refusal& refusal) {
    if (refusal.kind != Refusal::not_found) throw;
    throw Refusal(Refusal::unavailable, "another instance runs an older release");
  }
}

}  // namespace dogear::admin
