// Kafka takes any partition's offset from any member of the current generation. So one that has lost a partition in a
// rebalance can still commit it, and rewind its new owner. The foreign-commits policy records that, or ignores it.
#pragma once

#include "protocol/messages/txn_offset_commit.h"
#include "proxy/groups/commits/commit_outcomes.h"

namespace dogear::groups {

// Each takes a request that has been admitted. As with late commits, what is ignored is answered with success, except
// in a transaction, which is refused: the second then gives false.
void handle_foreign_entries(StepContext& step, Group& group, const protocol::OffsetCommitRequest& request,
                            CommitEntries<protocol::OffsetCommitRequest>& entries);
bool handle_foreign_entries(StepContext& step, Group& group, const protocol::TxnOffsetCommitRequest& request,
                            const protocol::TxnOffsetCommitResponse& response);

}  // namespace dogear::groups
