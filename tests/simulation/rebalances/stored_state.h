// Describes what a restart must bring back of a group, so that two moments can be compared.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::simulation {

class StoredState {
 public:
  // It must see the group after every step.
  std::string describe(const groups::StepContext& step, const groups::Group& group);

  // Whether a recovery that found this may have been from a moment with that description.
  static bool may_be(const std::string& found, const std::string& described);

 private:
  void follow_membership(const groups::StepContext& step, const groups::Group& group);

  // As of when it was last stable or empty. A group that is being downgraded or drained rebalances after a replay.
  std::string membership_ = " rebalancing";
  size_t avoided_rebalances_ = 0;
};

}  // namespace dogear::simulation
