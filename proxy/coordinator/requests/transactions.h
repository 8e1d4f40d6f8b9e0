#pragma once

#include "proxy/coordinator/requests/request_context.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::coordinator {

// Learns from the group's real coordinator what has become of its pending offsets. False if it could not.
Task<bool> resolve_pending(RequestContext& context, const GroupId& id, groups::Stability stability);

}  // namespace dogear::coordinator
