// JoinGroup, SyncGroup, Heartbeat, LeaveGroup and the listings, for a group of either kind, or one that does not exist.
// A group that dogear does not serve at the moment answers not_coordinator.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// What to look up before a join, and after a heartbeat. Only a consumer group wants anything.
MetadataQuery metadata_query_for(const StepContext& step, const Group& group,
                                 const protocol::JoinGroupRequest& request);
MetadataQuery metadata_query_for(const StepContext& step, const Group& group, const MemberId& member);
void learn(StepContext& step, Group& group, const MemberId& member, const MetadataSnapshot& snapshot);

// These two answer through the step's replies, now or in a later step.
void join(StepContext& step, Group& group, protocol::JoinGroupRequest request, Joiner joiner,
          const MetadataSnapshot& snapshot = {});
void sync(StepContext& step, Group& group, protocol::SyncGroupRequest request, RequestId id);

protocol::HeartbeatResponse heartbeat(StepContext& step, Group& group, const protocol::HeartbeatRequest& request);
protocol::LeaveGroupResponse leave(StepContext& step, Group& group, const protocol::LeaveGroupRequest& request);

// A leave on dogear's own account, from a group that exists. `how` is for the log.
protocol::LeaveGroupResponse expel(StepContext& step, Group& group, const protocol::LeaveGroupRequest& request,
                                   std::string_view how);

// Fires the members' timers, no later than the membership's `wake`.
void tick(StepContext& step, Group& group);

protocol::DescribeGroupsResponse::Group describe(const Group& group, protocol::Version version);
protocol::ConsumerGroupDescribeResponse::Group describe_consumers(const StepContext& step, const Group& group);

// Null if the group does not exist or fails the request's filters.
std::optional<protocol::ListGroupsResponse::Group> list(const Group& group, const protocol::ListGroupsRequest& request);

}  // namespace dogear::groups
