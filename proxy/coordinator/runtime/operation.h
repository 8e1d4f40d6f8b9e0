// What the operations of ../coordinator.h share.
#pragma once

#include "proxy/coordinator/coordinator.h"
#include "proxy/coordinator/runtime/shard_access.h"

namespace dogear::coordinator {

inline Refusal no_such_group(const GroupId& id) { return {Refusal::not_found, id, "there is no such group"}; }

inline Refusal group_is_moving(const GroupId& id) { return {Refusal::not_now, id, "the group is moving; try again"}; }

inline Refusal cannot_ask(const GroupId& id, const cluster::Failure& failure) {
  return {Refusal::unavailable, id, "cannot ask the cluster: " + failure.message};
}

// The cluster's answer to something that was asked for the group's sake.
template <class T>
T answer_or_refuse(const GroupId& id, cluster::Result<T> result) {
  if (!result) throw cannot_ask(id, result.error());
  return std::move(*result);
}

inline void refuse_if_stopping(const Job& job) {
  if (job.stopping.stop_requested()) throw Refusal(Refusal::unavailable, "dogear is stopping; try again");
}

// False if the time is up first. A stop is refused instead, since callers may go ahead after a timeout.
inline bool wait_for(const Job& job, std::chrono::milliseconds timeout, const std::function<bool()>& condition) {
  const Instant deadline = job.environment.now() + timeout;
  for (; !condition(); job.environment.sleep_for(std::chrono::milliseconds{20})) {
    refuse_if_stopping(job);
    if (job.environment.now() >= deadline) return false;
  }
  return true;
}

inline void wait_until_durable(const Job& job, const GroupId& id) {
  job.access->run_durably(id, [](groups::StepContext&, groups::Group&) {});
}

}  // namespace dogear::coordinator
