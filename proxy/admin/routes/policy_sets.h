// Every partition of the log has its own copy of the policies. This reads them all, from whoever owns them.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// Throws std::runtime_error unless every partition has been read.
std::vector<coordinator::PolicySet> gather_policy_sets(const Services& services);

boost::json::array policies_as_json(const groups::Policies& policies);
boost::json::array retention_rules_as_json(const groups::Policies& policies);

// One instance's part of gather_policy_sets.
boost::json::object own_policy_sets(const Call& call);
constexpr Route policy_sets_step{"GET", "v1/retention/read-step", Route::Reach::between_instances, own_policy_sets};

}  // namespace dogear::admin
