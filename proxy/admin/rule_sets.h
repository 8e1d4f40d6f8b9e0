// Every partition of the log has its own copy of the retention rules. This reads them all, from whoever owns them.
#pragma once

#include "proxy/admin/api.h"

namespace dogear::admin {

// Partitions of one instance that have the same rules.
struct RuleSet {
  groups::RetentionRules rules;
  std::vector<int32_t> partitions;  // in order
};

// Throws std::runtime_error unless every partition has been read.
std::vector<RuleSet> gather_rule_sets(const Call& call);

boost::json::array rules_as_json(const groups::RetentionRules& rules);

// One instance's part of that.
boost::json::object own_rule_sets(const Call& call);
constexpr Route rule_sets_step{"GET", "v1/retention/read-step", Route::Reach::between_instances, own_rule_sets};

}  // namespace dogear::admin
