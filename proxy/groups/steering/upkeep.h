// Keeps a group's steering in step with what else happens to the group. Each does nothing to one that has none.
#pragma once

#include "proxy/groups/common/steering_report.h"
#include "proxy/groups/group.h"

namespace dogear::groups {

// Works out anew what each member is to be told, which is not stored.
void follow_orders(StepContext& step, Group& group);

// With the members' sessions, after a time in which they could not be heard.
void restart_steering_timers(const StepContext& step, Group& group);

// The old protocol's seats mean nothing in the new one. True if that calls for a rebalance.
bool follow_change_of_protocol(StepContext& step, Group& group);

// Now and then: forgets old seeks, and members that have gone.
void tidy_steering(StepContext& step, Group& group);

// Unlike a classic group's usual rebalance, this one is begun again after a crash.
void rebalance_durably(StepContext& step, Group& group, std::string_view reason);

// These two take any group that exists.
SteeringReport report_steering(const StepContext& step, const Group& group);
SteeringCounts count_steering(const Group& group);

}  // namespace dogear::groups
