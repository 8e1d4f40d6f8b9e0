#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// Members reach dogear only while the broker that they take for their coordinator answers. Kafka evicts nobody for a
// coordinator's outage: sessions start anew when the group is loaded again. So here the timers stand still meanwhile.

// The group's coordinator is unavailable. Does nothing to a group without members.
void begin_outage(Group& group);

// The coordinator has been seen to answer again.
void end_outage(const StepContext& step, Group& group);

// The group's broker has stopped answering, and may have left the cluster.
void note_silent_broker(Group& group, bool has_left);
inline void note_answering_broker(Group& group) { group.outage.silent = false; }
// dogear's own client has asked the group's coordinator something, to see whether the outage is over.
void note_coordinator_search(const StepContext& step, Group& group, bool answered);

// A client that has the right has sent a request for the group, on a connection to that broker.
inline void note_coordinator(const StepContext& step, Group& group, BrokerId broker) {
  if (group.outage.away) end_outage(step, group);
  group.outage.broker = broker;
}

}  // namespace dogear::groups
