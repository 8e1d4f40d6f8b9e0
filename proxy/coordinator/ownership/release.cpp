// Giving groups back to the cluster, and deleting them.
#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "proxy/coordinator/mirror/mirror.h"
#include "proxy/coordinator/ownership/adoption_steps.h"
#include "proxy/coordinator/ownership/operator_adoption.h"
#include "proxy/groups/offsets/removal.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

using ReleaseOutcomes = std::map<GroupId, std::expected<std::string, Refusal>>;

constexpr std::chrono::seconds drain_timeout{15};

// Null if the group may go, though the cluster lacks its latest offsets.
std::optional<Refusal> refusal_to_release(const Job& job, const GroupId& id, const MirrorFailure& failure,
                                          Force force) {
  // Consumers that are members there have moved already, and go by what the cluster has.
  const bool may_force = failure.error == Error::unknown_member_id ||
                         job.access->run(id, [](StepContext&, Group& group) { return has_whole_copy(group); }).value;
  if (force == Force::yes && may_force) return std::nullopt;
  return Refusal(
      failure.error == Error::request_timed_out ? Refusal::unavailable : Refusal::not_now, id,
      fmt::format("its offsets cannot be written to the cluster ({}); {}", failure.message,
                  may_force ? "--force releases it with the older ones there"
                            : "only dogear has some of them, so even --force keeps it local: mend that cause, or "
                              "save them with 'dogear offsets export' and delete the group"));
}

ReleaseOutcomes release_local(const Job& job, const std::vector<GroupId>& ids, Force force) {
  const ShardAccess& access = *job.access;
  ReleaseOutcomes outcomes;
  std::vector<GroupId> moving;
  const absl::Cleanup let_requests_go_on = [&] {
    for (const GroupId& id : moving) access.run_if_here(id, end_move);
  };
  for (const GroupId& id : ids) {
    if (access.run(id, drain).value) {
      moving.push_back(id);
    } else {
      outcomes[id] = std::unexpected(Refusal(Refusal::not_now, id, "the group is being moved already; try again"));
    }
  }
  access.shards().mirror_thread().wake_by({});  // to resolve transactions
  wait_for(job, drain_timeout, [&] {
    return std::ranges::all_of(moving, [&](const GroupId& id) {
      return access.run(id, [](StepContext&, Group& group) { return drained(group); }).value;
    });
  });
  for (const GroupId& id : moving) access.run(id, [](StepContext&, Group& group) { freeze(group); });
  const MirrorPasses::Failures failures = job.mirror.passes().write_for_good(access, moving);
  Sequences released;
  for (const GroupId& id : moving) {
    const auto failure = failures.find(id);
    if (auto refusal = failure != failures.end() ? refusal_to_release(job, id, failure->second, force) : std::nullopt) {
      outcomes[id] = std::unexpected(std::move(*refusal));
      continue;
    }
    released.push_back(
        access.run(id, [](StepContext& step, Group& group) { groups::release(step, group, Pin::yes); }).until);
    outcomes[id] =
        failure == failures.end() ? "released" : "released without its latest offsets: " + failure->second.message;
  }
  access.shards().wait_until_durable(released);
  return outcomes;
}

void stop_adoptions(const Job& job, bool stopped) {
  job.access->shards().wait_until_durable(job.access->run_on_partitions(
      [&](StepContext& step, PartitionGroups& state) { state.stop_adoptions(step, stopped); }));
}

Error delete_upstream_group(const Job& job, const GroupId& id) {
  if (!answer_or_refuse(id, job.cluster.describe_group(id)) || !can_be_local(id)) return Error::group_id_not_found;
  if (job.access->run_durably(id, [](StepContext&, Group& group) { return group.local(); }))
    throw Refusal(Refusal::not_now, id, "the group is moving; try again");
  const Offsets none;
  const cluster::Result<void> deleted = job.cluster.delete_groups({{id, none}}).front();
  if (deleted) return Error::none;
  if (deleted.error().error != Error::non_empty_group) throw cannot_ask(id, deleted.error());
  return Error::non_empty_group;
}

}  // namespace

std::string release(const Job& job, const GroupId& id, Force force) {
  refuse_if_isolated(job);
  const auto ownership = job.access->run_durably(id, [](StepContext&, Group& group) { return group.ownership; });
  if (ownership.pinned_upstream) return "already released";
  if (!ownership.local) {
    if (!answer_or_refuse(id, job.cluster.describe_group(id))) throw no_such_group(id);
    const bool pinned = job.access->run_durably(id, [](StepContext& step, Group& group) {
      pin_to_cluster(step, group);
      return group.ownership.pinned_upstream;
    });
    if (pinned) return "pinned to the cluster, which had it already";
  }
  const auto outcome = release_local(job, {id}, force).at(id);
  if (!outcome) throw outcome.error();
  return *outcome;
}

ReleaseOutcomes release_all(const Job& job, Force force) {
  refuse_if_isolated(job);
  stop_adoptions(job, true);
  std::vector<GroupId> ids;
  wait_for(job, heartbeat_timeout, [&] {
    bool settled = true;
    ids.clear();
    job.access->run_on_all([&](StepContext&, Group& group) {
      if (group.local() || group.move.phase == Move::Phase::adopting) ids.push_back(group.id);
      settled &= group.move.phase == Move::Phase::none;
    });
    return settled;
  });
  return release_local(job, ids, force);
}

void resume_adoptions(const Job& job) {
  if (job.access->shards().policy().observe_only) throw Refusal(Refusal::not_now, "dogear runs with --observe-only");
  job.access->run_on_all(unpin);
  stop_adoptions(job, false);
}

std::string delete_group(const Job& job, const GroupId& id) {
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
