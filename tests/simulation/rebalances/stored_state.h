// Describes what a restart must bring back of a group, so that two moments can be compared.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::simulation {

class StoredState {
 public:
  // It must see the group after every step.
  std::string describe(const groups::StepContext& step, const groups::Group& group);

 private:
  void follow_membership(const groups::StepContext& step, const groups::Group& group);

  // As of when it was last stable or empty. A group that is being downgraded or drained rebalances after a replay.
  std::string membership_ = " rebalancing";
};

}  // namespace dogear::simulation
