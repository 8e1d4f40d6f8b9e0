// An operator's deletion of a group, local or the cluster's.
#include "proxy/coordinator/ownership/conflicts.h"
#include "proxy/groups/offsets/removal.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

Error delete_upstream_group(const Job& job, const GroupId& id) {
  if (!answer_or_refuse(id, job.cluster.describe_group(id)) || !can_be_local(id)) return Error::group_id_not_found;
  if (job.access->run_durably(id, [](StepContext&, Group& group) { return group.local(); })) throw group_is_moving(id);
  const Offsets none;
  const cluster::Result<void> deleted = job.cluster.delete_groups({{id, none}}).front();
  if (deleted) return Error::none;
  if (deleted.error().error != Error::non_empty_group) throw cannot_ask(id, deleted.error());
  return Error::non_empty_group;
}

}  // namespace

std::string delete_group(const Job& job, const GroupId& id) {
  compare_first(job, id);
  Error error = job.access->run_durably(id, [&](StepContext& step, Group& group) {
    step.caller.host = job.caller;
    return groups::delete_group(step, group);
  });
  if (error == Error::not_coordinator) error = delete_upstream_group(job, id);
  if (error == Error::group_id_not_found) throw no_such_group(id);
  if (error == Error::non_empty_group) throw Refusal(Refusal::not_now, id, "the group has members");
  return "deleted";
}

}  // namespace dogear::coordinator
