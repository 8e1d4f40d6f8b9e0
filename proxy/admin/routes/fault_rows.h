// A fault rule as JSON, and back.
#pragma once

#include "proxy/admin/routes/body.h"
#include "proxy/faults/rules.h"

namespace dogear::admin {

constexpr int64_t longest_fault_ms = int64_t{24} * 3600 * 1000;

// Both throw Refusal.
Fields rule_fields(const Call& call);
faults::FaultRule read_rule(const Fields& body);

boost::json::object rule_row(const faults::Faults::Counted& counted);

// A rule_row with `used` added, from which a starting instance copies the rule. copy_in also accepts an earlier
// release's row, which has no `used`. It throws Refusal.
boost::json::object copy_row(const faults::Faults::Counted& counted);
faults::Faults::Copy copy_in(const boost::json::object& row);

}  // namespace dogear::admin
