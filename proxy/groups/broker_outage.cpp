#include "proxy/groups/broker_outage.h"

#include <algorithm>

namespace dogear::groups {

void begin_outage(Group& group) { group.broker.away |= group.membership && !group.membership->empty(); }

void end_outage(const Turn& turn, Group& group) {
  group.broker.silent = false;
  if (std::exchange(group.broker.away, false))
    group.timers_suspended_until = std::max(group.timers_suspended_until, turn.now);
}

}  // namespace dogear::groups
