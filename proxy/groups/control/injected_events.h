// What a test can make happen to a group that exists. Each looks to clients like the real thing.
#pragma once

#include <expected>

#include "proxy/groups/group.h"

namespace dogear::groups {

// Members of the consumer protocol would not notice a rebalance that moves nothing, so they give up their partitions
// and get them again.
void force_rebalance(StepContext& step, Group& group);

// By its id, its instance id or its client id. Gives why not, unless exactly one member has that name.
std::expected<MemberAssignment, std::string> find_member(const Group& group, const std::string& name);

// What a member is told when another has taken its place.
Error fencing_error(const Group& group, const MemberAssignment& member);

void evict(StepContext& step, Group& group, const MemberId& member, std::string_view how);

// Members' sessions stand still, as they do while a real coordinator is away.
void suspend_timers(StepContext& step, Group& group, std::chrono::milliseconds time);
void resume_timers(StepContext& step, Group& group);  // before that time is up

}  // namespace dogear::groups
