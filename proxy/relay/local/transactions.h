#pragma once

#include "proxy/groups/transactions.h"
#include "proxy/relay/local/local.h"

namespace dogear::relay {

// Learns from the group's real coordinator what has become of its pending offsets. False if it could not.
Task<bool> resolve_pending(Local& local, const GroupId& id, groups::Stability stability);

}  // namespace dogear::relay
