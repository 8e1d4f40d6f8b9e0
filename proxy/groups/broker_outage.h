#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// Members reach dogear only while the broker that they take for their coordinator answers. Kafka evicts nobody for a
// coordinator's outage: sessions start anew when the group is loaded again. So here the timers stand still meanwhile.

// The group's coordinator is unavailable. Does nothing to a group without members.
void begin_outage(Group& group);

// It has been seen at work.
void end_outage(const Turn& turn, Group& group);

// A client that has the right has sent a request for the group, on a connection to that broker.
inline void note_coordinator(const Turn& turn, Group& group, BrokerId broker) {
  if (group.broker.away) end_outage(turn, group);
  group.broker.id = broker;
}

}  // namespace dogear::groups
