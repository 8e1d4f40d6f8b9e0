// JoinGroup, SyncGroup, Heartbeat, LeaveGroup and the listings, for a group of either kind, or one that does not exist.
// A group that dogear does not serve at the moment answers not_coordinator.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// What to look up before a join, and after a heartbeat. Only a consumer group wants anything.
Questions questions_for(const Turn& turn, const Group& group, const protocol::JoinGroupRequest& request);
Questions questions_for(const Turn& turn, const Group& group, const MemberId& member);
void learn(Turn& turn, Group& group, const MemberId& member, const Findings& findings);

// These two answer through the turn's replies, now or in a later turn.
void join(Turn& turn, Group& group, protocol::JoinGroupRequest request, Joiner joiner, const Findings& findings = {});
void sync(Turn& turn, Group& group, protocol::SyncGroupRequest request, RequestId id);

protocol::HeartbeatResponse heartbeat(Turn& turn, Group& group, const protocol::HeartbeatRequest& request);
protocol::LeaveGroupResponse leave(Turn& turn, Group& group, const protocol::LeaveGroupRequest& request);

// A leave on dogear's own account, from a group that exists. `how` is for the log.
protocol::LeaveGroupResponse expel(Turn& turn, Group& group, const protocol::LeaveGroupRequest& request,
                                   std::string_view how);

// Fires the members' timers, no later than the membership's `wake`.
void tick(Turn& turn, Group& group);

protocol::DescribeGroupsResponse::Group describe(const Group& group, protocol::Version version);
protocol::ConsumerGroupDescribeResponse::Group describe_consumers(const Turn& turn, const Group& group);

// Null if the group does not exist or fails the request's filters.
std::optional<protocol::ListGroupsResponse::Group> list(const Group& group, const protocol::ListGroupsRequest& request);

}  // namespace dogear::groups
