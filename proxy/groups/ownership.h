// Who coordinates a group, and how that changes. There is never a moment when both dogear and the cluster do.
#pragma once

#include "proxy/groups/takeover.h"

namespace dogear::groups {

// Whether dogear may change the group now.
inline bool takes_changes(const Group& group) { return group.local() && group.move.phase != Move::Phase::releasing; }

// What a request that may change a group is for.
enum class Intent {
  use,      // of a group as it is: never moves it, except to carry out an operator's takeover
  claim,    // a join, or a commit from outside a generation
  convert,  // to a protocol that only the cluster has, which an empty classic group allows
  create,   // with such a protocol, which only a missing group allows
};

enum class Route {
  local,
  upstream,  // the caller relays it, then calls `end_relay`
  adopt,     // the caller looks upstream, then calls `adopt` or `end_move`
  wait,      // the group is moving; the caller calls `wait_for_move`, then asks again
};

// Whether `route` would do nothing but send the request upstream, which takes no right to the group.
bool only_relays(const Group& group, Intent intent, bool may_adopt);

Route route(Turn& turn, Group& group, Intent intent, bool may_adopt);
void begin_relay(Group& group);
void end_relay(Group& group);

// Answers with Moved, at once if no move is under way.
void wait_for_move(Turn& turn, Group& group, RequestId request);

// For an adoption without a request. False if the group is moving, or a request for it is in flight.
bool begin_adoption(Group& group);

void adopt(Turn& turn, Group& group, const UpstreamGroup& upstream);

// When isolated, a group is local from the moment that anything asks for it, until it holds nothing again.
void adopt_unseen(Turn& turn, Group& group);
void forget_if_unused(Turn& turn, Group& group);

// Lets requests go on, to wherever the group now is.
void end_move(Turn& turn, Group& group);

// A release: `drain`; once `drained` or out of patience, `freeze`; write the offsets upstream; `release`; and
// when that is durable, `end_move`, which may also come earlier, to give up.
bool drain(Turn& turn, Group& group);  // false if the group is not local, or is moving
bool drained(const Group& group);
void freeze(Group& group);

enum class Pin { no, yes };
void release(Turn& turn, Group& group, Pin pin);

}  // namespace dogear::groups
