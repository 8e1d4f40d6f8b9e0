// Steering moves partitions without a new generation, so Kafka's generation check no longer fences a partition's former
// owner. These rules find such late commits.
#pragma once

#include "protocol/messages/txn_offset_commit.h"
#include "proxy/groups/commits/commit_outcomes.h"

namespace dogear::groups {

// A seek is an operator's change to an offset while members are running. Some clients rejoin in the background, and
// then commit a record that they had fetched before it. So for this long after a seek, the partition takes commits only
// from its owner, and none that would undo a forward seek.
constexpr std::chrono::minutes late_commit_time{10};

// Both take a group that has steering, and a request that has been admitted.
//
// A plain commit's late partitions are answered with success, since any error would fail the whole commit in most
// clients, and so replay the member's other partitions. The history has what was ignored.
void drop_late_entries(StepContext& step, Group& group, const protocol::OffsetCommitRequest& request,
                       CommitEntries<protocol::OffsetCommitRequest>& entries);

// A transaction must be refused as a whole, or its output would commit without its offsets.
bool is_late(const StepContext& step, const Group& group, const protocol::TxnOffsetCommitRequest& request,
             const protocol::TxnOffsetCommitResponse& response);

}  // namespace dogear::groups
