// What an operator can do to a running group's members: pause them, and throw them out.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// A paused group's members stay, and are given no partitions. Null if it can be paused; otherwise why not.
const char* obstacle_to_pause(const Group& group);
void set_paused(StepContext& step, Group& group, bool paused);

// For the other rules.
void resume_control(StepContext& step, Group& group);                               // after recovery
void withhold_partitions(const Group& group, protocol::SyncGroupRequest& request);  // if paused, or being released
void after_assignment(StepContext& step, Group& group);

// Removes every member. Each is told that it is unknown, the one answer after which every client rejoins by itself and
// asks for its offsets again.
void remove_and_fence_all(StepContext& step, Group& group, std::string_view reason);

// Whether a commit without a generation comes from one of them. kcat sends such a commit, and Kafka would take it.
bool is_fenced(const StepContext& step, const Group& group, const MemberId& member);
void forget_fenced(StepContext& step, Group& group);

}  // namespace dogear::groups
