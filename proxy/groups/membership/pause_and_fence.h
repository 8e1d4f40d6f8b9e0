// What an operator can do to all members of a running group: pause them, and throw them out.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// A paused group's members stay, and are given no partitions. The caller has checked `obstacle_to_steering`.
void set_paused(StepContext& step, Group& group, bool paused);

// For the other rules.
void resume_control(StepContext& step, Group& group);  // after recovery
void after_assignment(StepContext& step, Group& group);

// Removes every member. Each is told what makes every client rejoin by itself, and ask for its offsets again: a classic
// one that it is unknown, and any other that its epoch is fenced.
void remove_and_fence_all(StepContext& step, Group& group, std::string_view reason);

// Once a group is empty, this fences those that were removed before they had let go of a seek's partitions.
void fence_former_owners(StepContext& step, Group& group);

// Whether a commit without a generation comes from a member that one of those two has fenced. kcat sends such a commit,
// and Kafka would take it.
bool is_fenced(const StepContext& step, const Group& group, const MemberId& member);
void forget_fenced(StepContext& step, Group& group);

}  // namespace dogear::groups
