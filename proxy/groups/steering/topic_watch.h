// A classic group's leader starts a rebalance when a topic changes. Once steering has answered it as a follower, or has
// let it go without a rebalance, dogear must do that, with what it learns on the members' heartbeats.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// Both take a group that is classic.
MetadataQuery topics_to_watch(const StepContext& step, const Group& group, const MemberId& member);
void watch_topics(StepContext& step, Group& group, const MetadataSnapshot& snapshot);

}  // namespace dogear::groups
