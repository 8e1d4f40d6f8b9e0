#pragma once

#include "protocol/types.h"

namespace dogear::groups {

// Whether members can reach their group, which they do only through the broker that they take for its coordinator.
// While they cannot, their timers stand still. It is not stored. The rules are in ../membership/broker_outage.h.
struct OutageState {
  BrokerId broker = -1;  // until a member has been heard, any broker will do
  bool silent = false;   // that broker does not answer
  bool away = false;     // since it fell silent, nobody has seen the group's coordinator at work
  Instant looked_for;
  Instant timers_suspended_until;  // by a test, or by an outage that has ended
};

}  // namespace dogear::groups
