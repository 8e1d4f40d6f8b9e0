#include "proxy/coordinator/mirror/mirror.h"
#include "proxy/coordinator/runtime/operation.h"

namespace dogear::coordinator {

using namespace groups;

Status read_status(const Job& job) {
  const Shards& shards = job.access->shards();
  Status status{.conflicts_raised = shards.conflicts_raised()};
  bool adoptions_stopped = false;
  job.access->run_on_partitions([&](StepContext& step, PartitionGroups& state) {
    ++status.partitions;
    adoptions_stopped |= state.adoptions_stopped();
    status.history_bytes += state.history_bytes();
    status.retention_known = step.settings.knows_offsets_retention;
    status.expiry_delay = std::max(status.expiry_delay, step.now - std::min(step.now, state.expiry_due_since()));
    state.each([&](Group& group) {
      status.local_groups += group.membership.has_value();
      status.conflicts += !group.ownership.conflict.empty();
    });
  });
  using enum Status::Adoptions;
  status.adoptions = shards.policy().observe_only ? observe_only
                     : adoptions_stopped          ? stopped
                     : shards.full()              ? full
                                                  : on;
  status.mirror = job.mirror.status(*job.access);
  return status;
}

std::vector<std::string> read_activity(const Job& job) { return job.activity->of_same_caller(); }

}  // namespace dogear::coordinator
