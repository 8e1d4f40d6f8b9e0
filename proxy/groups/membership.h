// JoinGroup, SyncGroup, Heartbeat, LeaveGroup and the listings, for a group that may not exist. A group that dogear
// does not serve at the moment answers not_coordinator.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// These two answer through the turn's replies, now or in a later turn.
void join(Turn& turn, Group& group, protocol::JoinGroupRequest request, const Joiner& joiner);
void sync(Turn& turn, Group& group, protocol::SyncGroupRequest request, RequestId id);

protocol::HeartbeatResponse heartbeat(Turn& turn, Group& group, const protocol::HeartbeatRequest& request);
protocol::LeaveGroupResponse leave(Turn& turn, Group& group, const protocol::LeaveGroupRequest& request);

protocol::DescribeGroupsResponse::Group describe(const Group& group, protocol::Version version);

// Null if the group does not exist or fails the request's filters.
std::optional<protocol::ListGroupsResponse::Group> list(const Group& group, const protocol::ListGroupsRequest& request);

}  // namespace dogear::groups
