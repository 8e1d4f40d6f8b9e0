#pragma once

#include "proxy/coordinator/runtime/operation.h"

namespace dogear::coordinator {

// Runs an operator's step on a group, which must be local, exist and not be moving.
inline std::string with_local_group(const Job& job, const GroupId& id,
                                    const std::function<std::string(groups::StepContext&, groups::Group&)>& action) {
  return job.access->run_durably(id, [&](groups::StepContext& step, groups::Group& group) {
    if (!group.membership)
      throw Refusal(Refusal::not_found, id, "dogear coordinates no such group; if it is the cluster's, adopt it first");
    if (group.move.phase != groups::Move::Phase::none) throw group_is_moving(id);
    step.caller.host = job.caller;
    return action(step, group);
  });
}

}  // namespace dogear::coordinator
