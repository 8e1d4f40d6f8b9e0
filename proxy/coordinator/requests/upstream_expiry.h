// A classic group that once had members loses all its offsets on the cluster a retention period after the last one
// left, whatever is committed since. That would take the mirror's offsets, and a transaction's witness. A member that
// joins the cluster's copy and leaves again prevents it. Each function says whether it worked.
#pragma once

#include "proxy/coordinator/requests/request_context.h"

namespace dogear::coordinator {

// Makes it a KIP-848 group, whose offsets age one by one. That is permanent, but needs Kafka 4.
Task<bool> join_and_leave_as_consumer(RequestContext& context, const GroupId& id);

// Only restarts the clock, and takes as long as the cluster's initial rebalance delay.
Task<bool> join_and_leave_as_classic_member(RequestContext& context, const GroupId& id,
                                            const groups::Settings& settings);

}  // namespace dogear::coordinator
