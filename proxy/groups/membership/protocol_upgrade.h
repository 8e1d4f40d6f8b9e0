// How a group changes between the classic and the consumer protocol, also while it runs.
//
// The first member of the consumer protocol upgrades a classic group. Classic members stay, and their JoinGroup,
// SyncGroup and Heartbeat are answered from the consumer group's state: a member's generation is its epoch, and it is
// told to rejoin whenever there is news for it. When only they are left, the group is classic again.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// These take a group that is classic, or missing.
std::vector<std::string> topics_of_members(const ClassicGroup& classic);
std::optional<protocol::ConsumerGroupHeartbeatResponse> obstacle_to_upgrade(
    const StepContext& step, const Group& group, const protocol::ConsumerGroupHeartbeatRequest& request);
ConsumerGroup& upgrade(StepContext& step, Group& group, const protocol::ConsumerGroupHeartbeatRequest& request,
                       const MetadataSnapshot& snapshot);

// The rest take a consumer group, which may be classic when they return.
void after_departures(StepContext& step, Group& group, std::string_view reason);

// Classic members of a consumer group.
namespace mixed {

MetadataQuery metadata_query_for(const StepContext& step, const ConsumerGroup& consumers,
                                 const protocol::JoinGroupRequest& request);
protocol::JoinGroupResponse join(StepContext& step, Group& group, const protocol::JoinGroupRequest& request,
                                 const Joiner& joiner, const MetadataSnapshot& snapshot);
protocol::SyncGroupResponse sync(StepContext& step, ConsumerGroup& consumers,
                                 const protocol::SyncGroupRequest& request);
Error heartbeat(StepContext& step, Group& group, const protocol::HeartbeatRequest& request);
protocol::LeaveGroupResponse leave(StepContext& step, Group& group, const protocol::LeaveGroupRequest& request,
                                   std::string_view how);

}  // namespace mixed

}  // namespace dogear::groups
