// Puts operators' calls into the audit.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// Both take any call, and pass over one that has changed nothing. Neither throws.
void audit_answer(const Route& route, const Call& call, const boost::json::object& answer);
void audit_failure(const Route& route, const Call& call, const std::exception& error);

// The part of the instance that keeps those entries.
boost::json::object take_audit_entry(const Call& call);
constexpr Route audit_step{"POST", "v1/audit/add-step", Route::Reach::owner_step, take_audit_entry};

}  // namespace dogear::admin
