// ConsumerGroupHeartbeat, for a group that may not exist, or be classic.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// What is wrong with the request, whatever the group. Its error is none if nothing is.
protocol::ConsumerGroupHeartbeatResponse check(const protocol::ConsumerGroupHeartbeatRequest& request,
                                               protocol::Version version, const Settings& settings);

// What to look up before `heartbeat`.
MetadataQuery metadata_query_for(const StepContext& step, const Group& group,
                                 const protocol::ConsumerGroupHeartbeatRequest& request);

protocol::ConsumerGroupHeartbeatResponse heartbeat(StepContext& step, Group& group,
                                                   protocol::ConsumerGroupHeartbeatRequest request, Joiner joiner,
                                                   const MetadataSnapshot& snapshot);

}  // namespace dogear::groups
