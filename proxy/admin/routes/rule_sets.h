// Every partition of the log has its own copy of the retention rules. This reads them all, from whoever owns them.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// Throws std::runtime_error unless every partition has been read.
std::vector<coordinator::RuleSet> gather_rule_sets(const Services& services);

boost::json::array rules_as_json(const groups::RetentionRules& rules);

// One instance's part of that.
boost::json::object own_rule_sets(const Call& call);
constexpr Route rule_sets_step{"GET", "v1/retention/read-step", Route::Reach::between_instances, own_rule_sets};

}  // namespace dogear::admin
