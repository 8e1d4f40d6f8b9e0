// How an instance that starts gets the fault rules which the others have.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// This instance's rules, as `rules`.
boost::json::object own_fault_rules(const Call& call);

constexpr Route list_fault_rules_step{.method = "GET",
                                      .path = "v1/faults/list-step",
                                      .reach = Route::Reach::between_instances,
                                      .answer = own_fault_rules,
                                      .includes_non_owners = true};

// An instance that does not answer is left out.
void copy_fault_rules(const Services& services);

}  // namespace dogear::admin
