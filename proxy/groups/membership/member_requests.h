// JoinGroup, SyncGroup, Heartbeat, LeaveGroup and the listings, for a group of either kind, or one that does not exist.
// A group that dogear does not serve at the moment answers not_coordinator.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// What to look up before a join, and after a heartbeat. A classic group wants nothing while it has a leader.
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

// For a member's heartbeat: removes the member if it has not followed an operator's order in time. True if it did so.
bool remove_if_stuck(StepContext& step, Group& group, const MemberId& member);

// Gives the members all their time anew, after a recovery or an outage.
void start_sessions(StepContext& step, Group& group);

// Fires the timers of a group that exists, no later than `next_tick`.
Instant next_tick(const Group& group);
void tick(StepContext& step, Group& group);

protocol::DescribeGroupsResponse::Group describe(const Group& group, protocol::Version version);
protocol::ConsumerGroupDescribeResponse::Group describe_consumers(const StepContext& step, const Group& group);

// Null if the group does not exist or fails the request's filters.
std::optional<protocol::ListGroupsResponse::Group> list(const Group& group, const protocol::ListGroupsRequest& request);

}  // namespace dogear::groups
