#include "proxy/groups/membership/broker_outage.h"

#include <algorithm>

namespace dogear::groups {

void begin_outage(Group& group) { group.outage.away |= group.has_members(); }

void end_outage(const StepContext& step, Group& group) {
  group.outage.silent = false;
  if (std::exchange(group.outage.away, false))
    group.outage.timers_suspended_until = std::max(group.outage.timers_suspended_until, step.now);
}

void note_silent_broker(Group& group, bool has_left) {
  begin_outage(group);
  // The group has another coordinator by now, or will have, and is looked for there.
  if (has_left) group.outage.broker = -1;
  group.outage.silent = !has_left;
}

void note_coordinator_search(const StepContext& step, Group& group, bool answered) {
  group.outage.looked_for = step.now;
  if (answered && !group.outage.silent) end_outage(step, group);
}

}  // namespace dogear::groups
