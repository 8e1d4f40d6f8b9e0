// Who coordinates a group, and how that changes. There is never a moment when both dogear and the cluster do.
#pragma once

#include "proxy/groups/ownership/live_adoption.h"

namespace dogear::groups {

// What a request that may change a group is for.
enum class Intent {
  use,      // of a group as it is: never moves it, except to carry out a live adoption
  claim,    // a join, or a commit from outside a generation
  convert,  // to a protocol that only the cluster has, which an empty classic group allows
  create,   // with such a protocol, which only a missing group allows
};

enum class Destination {
  local,
  upstream,  // the caller relays it, then calls `end_relay`
  adopt,     // the caller looks upstream, then calls `adopt` or `end_move`
  wait,      // the group is moving; the caller calls `wait_for_move`, then asks again
};

// Whether `route` would do nothing but send the request upstream, which takes no right to the group.
bool only_relays(const Group& group, Intent intent, bool may_adopt);

Destination route(StepContext& step, Group& group, Intent intent, bool may_adopt);
// Keeps the mirror from forgetting a deleted group that is about to be created again.
inline void note_use(const StepContext& step, Group& group) { group.move.last_used = step.now; }
void begin_relay(Group& group);
void end_relay(Group& group);

// Answers with Moved, at once if no move is under way.
void wait_for_move(StepContext& step, Group& group, RequestId request);

// For an adoption without a request. False if the group is moving, or a request for it is in flight.
bool begin_adoption(Group& group);

void adopt(StepContext& step, Group& group, const UpstreamGroup& upstream);

// When isolated, a group is local from the moment that anything asks for it, until it holds nothing again.
void adopt_unseen(StepContext& step, Group& group);
void forget_if_unused(StepContext& step, Group& group);

// Lets requests go on, to wherever the group now is.
void end_move(StepContext& step, Group& group);

// A release: `begin_release`; once `ready_to_release`, or after a timeout, `freeze`; write the offsets upstream;
// `release`; and when that is durable, `end_move`, which may also come earlier, to give up.
bool begin_release(StepContext& step, Group& group);  // false if the group is not local, or is moving
bool ready_to_release(const Group& group);
void freeze(Group& group);

enum class Pin { no, yes };
void release(StepContext& step, Group& group, Pin pin);

// A pinned group stays with the cluster until an operator adopts it. Does nothing to one that is local or moving.
void pin_to_cluster(StepContext& step, Group& group);
void unpin(StepContext& step, Group& group);

}  // namespace dogear::groups
