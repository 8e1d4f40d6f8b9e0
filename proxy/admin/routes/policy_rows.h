// A policy as JSON, and back.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// Its pattern, and the settings that it has.
boost::json::object policy_row(const groups::Policy& policy);
groups::Policy policy_in(const boost::json::object& row);  // throws Refusal

}  // namespace dogear::admin
