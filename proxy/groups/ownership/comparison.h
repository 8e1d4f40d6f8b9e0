// A local group's consumers can go on without dogear: it may have been down, or bypassed, or restored from a backup.
// So the group is compared with the cluster after every start, and whenever consumers come to it after a time without.
//
// A consumer comes with its join or, in a group that never had members, with a connection's first fetch. After a start,
// any offset that has moved forward on the cluster shows that the group carried on. While dogear runs, that also takes
// a sign of consumers there: members were seen, or an offset has a leader epoch. Without one it looks like a stray
// reset, and is a conflict. A conflict survives a start, unless the cluster has no members and its offsets have moved
// on.
#pragma once

#include "proxy/groups/mirror/differences.h"

namespace dogear::groups {

// What a request shows of the consumer that sent it.
enum class Arrival {
  none,
  join,         // its first
  fetch,        // of named partitions, with which one that assigns its own partitions begins
  first_fetch,  // of its connection
};

// After recovery: the group's requests wait until it has been compared with the cluster.
void expect_comparison(StepContext& step, Group& group);

enum class Comparison {
  needless,
  useful,    // the request goes on without one, if the cluster does not answer
  required,  // the request waits for one, or is refused
};
Comparison comparison_for(const StepContext& step, const Group& group, Arrival arrival);

struct UpstreamState {
  CopyStamp stamp;           // from before the rest was read
  bool has_members = false;  // asked first, so that the offsets have the last commits of any that have left
  UpstreamOffsets copy;
  bool partial = false;  // whoever asked may not see all of the group's topics
};

// Takes the cluster's progress, or hands the group back if it runs there. False if the state is out of date.
bool compare(StepContext& step, Group& group, const UpstreamState& upstream, Arrival arrival);

}  // namespace dogear::groups
