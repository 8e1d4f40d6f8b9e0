// Who may commit or fetch a group's offsets, under either protocol.
#pragma once

#include "protocol/messages/txn_offset_commit.h"
#include "proxy/groups/group.h"

namespace dogear::groups {

// Each verdict is for all partitions that have no error in `response` yet. A plain commit that is admitted creates the
// group, and counts as a classic member's heartbeat.
Error admit(StepContext& step, Group& group, const protocol::OffsetCommitRequest& request, protocol::Version version,
            const protocol::OffsetCommitResponse& response);
Error admit(const StepContext& step, const Group& group, const protocol::TxnOffsetCommitRequest& request,
            protocol::Version version, const protocol::TxnOffsetCommitResponse& response);

Error admit(const Group& group, const protocol::OffsetFetchRequest::Group& request);

}  // namespace dogear::groups
