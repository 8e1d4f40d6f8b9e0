#pragma once

#include "proxy/coordinator/requests/request_context.h"
#include "proxy/groups/ownership/comparison.h"

namespace dogear::coordinator {

// Carries out what `groups::comparison_for` asks, on the client's connection and so with the client's rights. That may
// hand the group back. False if the request must be refused for now.
Task<bool> compare_as_client(RequestContext& context, const GroupId& id, groups::Arrival arrival);

}  // namespace dogear::coordinator
