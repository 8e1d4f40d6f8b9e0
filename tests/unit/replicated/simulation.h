// Instances that compete for one partition with nothing to keep them apart, on a topic that delays, fails, repeats
// and reorders writes. Instances pause, crash and resign, and their clocks drift. Every change names its parent, so
// that the changes form a tree: what is acknowledged must stay on one branch, and every owner must start on it.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace dogear::testing {

// The topic can take a rule's effect away, by forging what the rule looks at.
enum class Sabotage {
  none,
  no_epoch_filter,   // every write is read with the epoch of the barrier before it
  no_gap_check,      // a write that follows a missing one is read with the counter that was expected
  no_offset_check,   // every write is reported directly after its writer's last
  no_wait_for_lease  // every write is read as a resignation
};

struct Outcome {
  std::string violation;              // the first, or empty
  std::map<std::string, int> events;  // how often each thing of interest happened
};

Outcome simulate(uint32_t seed, Sabotage sabotage = Sabotage::none);

}  // namespace dogear::testing
