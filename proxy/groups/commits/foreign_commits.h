// Kafka takes any partition's offset from any member of the current generation. So one that has lost a partition in a
// rebalance can still commit it, and rewind its new owner. The foreign-commits policy records that, or ignores it.
#pragma once

#include "protocol/messages/txn_offset_commit.h"
#include "proxy/groups/commits/commit_outcomes.h"

namespace dogear::groups {

// Both take a request that has been admitted. If the policy ignores foreign commits, a plain commit loses those entries
// and is still answered with success, as with late commits. A transactional commit must be refused as a whole, and the
// second overload then returns false.
void handle_foreign_entries(StepContext& step, Group& group, const protocol::OffsetCommitRequest& request,
                            CommitEntries<protocol::OffsetCommitRequest>& entries);
bool handle_foreign_entries(StepContext& step, Group& group, const protocol::TxnOffsetCommitRequest& request,
                            const protocol::TxnOffsetCommitResponse& response);

}  // namespace dogear::groups
