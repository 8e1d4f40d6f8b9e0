// Within one generation, the generation cannot tell a former owner's commit from the present one's. This does.
#pragma once

#include "protocol/messages/txn_offset_commit.h"
#include "proxy/groups/commits/commit_outcomes.h"

namespace dogear::groups {

// Some clients rejoin in the background, and then commit a record that they had fetched before. For this long after a
// seek, the partition takes commits only from its owner, and none that would take a forward seek back.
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
