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

}  // namespace dogear::admin
