// Puts operators' calls into the audit.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// Both may be given any call, and decide whether it needs an entry. Neither throws.
void audit_answer(const Route& route, const Call& call, const boost::json::object& answer);
void audit_failure(const Route& route, const Call& call, const std::exception& error);

// Stores an entry. It runs on the instance that owns the empty group id, under which operators' entries are kept.
boost::json::object take_audit_entry(const Call& call);
constexpr Route audit_step{"POST", "v1/audit/add-step", Route::Reach::owner_step, take_audit_entry};

}  // namespace dogear::admin
