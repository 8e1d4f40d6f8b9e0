#include "proxy/coordinator/mirror/mirror_passes.h"

#include <deque>

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::coordinator {

using namespace groups;
using cluster::Patience;

namespace {

// After a failover, the new owner waits `late_write_time` for any write that the old one may have sent.
static_assert(cluster::longest_change_delay < late_write_time);

MirrorFailure failure_of(const cluster::Failure& failure) { return {failure.error, failure.message}; }

}  // namespace

void MirrorPasses::run(const ShardAccess& access, std::span<const GroupId> ids, const MirrorMode& mode,
                       Patience patience) {
  in_batches(ids, [&](std::span<const GroupId> some) { pass(access, some, mode, patience); });
}

void MirrorPasses::resolve_transactions(const ShardAccess& access, std::span<const GroupId> ids, Patience patience) {
  in_batches(ids, [&](std::span<const GroupId> some) {
    std::deque<PendingQuery> queries;
    std::deque<Offsets> wanted;
    std::vector<cluster::GroupChange> questions;
    for (const GroupId& id : some) {
      PendingQuery query =
          access.run_if_here(id, [](StepContext&, Group& group) { return pending_query(group); }).value;
      if (!query.empty())
        questions.push_back({id, wanted.emplace_back(queries.emplace_back(std::move(query)).wanted())});
    }
    if (questions.empty() || !cluster_.check_cluster()) return;
    const auto answers = cluster_.read_stable_offsets(questions, patience);
    for (size_t i = 0; i < answers.size(); ++i) {
      access.run_if_here(questions[i].group, [&](StepContext& step, Group& group) {
        group.mirror.slow = !answers[i] && answers[i].error().error == Error::request_timed_out;
        if (answers[i]) groups::resolve(step, group, queries[i], *answers[i], Stability::required);
      });
    }
  });
}

void MirrorPasses::resolve_all_transactions(const ShardAccess& access, const std::optional<GroupId>& only) {
  std::vector<GroupId> ids;
  access.run_on_all([&](StepContext&, Group& group) {
    if (has_pending_offsets(group) && only.value_or(group.id) == group.id) ids.push_back(group.id);
  });
  resolve_transactions(access, ids);
}

MirrorPasses::Failures MirrorPasses::write_for_release(const ShardAccess& access, const std::vector<GroupId>& ids,
                                                       const MirrorMode& mode) {
  Failures failures = resolve(access, ids, mode);
  const auto written_and = [&](auto condition) {
    std::vector<GroupId> found;
    for (const GroupId& id : ids) {
      if (!failures.contains(id) &&
          access.run_if_here(id, [&](StepContext&, Group& group) { return condition(group); }).value)
        found.push_back(id);
    }
    return found;
  };
  recreate_copies(access, written_and(needs_new_copy), failures);
  write_unknown_topics(access, written_and([](const Group& group) { return group.mirror.skips_unknown_topics; }),
                       failures);
  return failures;
}

// A copy is deleted only once it has been seen that all of it can be written again.
void MirrorPasses::recreate_copies(const ShardAccess& access, std::vector<GroupId> ids, Failures& failures) {
  // Notes that a copy is not recreated. That fails the release only if the old copy may no longer be `intact`.
  const auto keep_copy = [&](const GroupId& id, const MirrorFailure& failure, bool intact) {
    if (!intact) {
      failures[id] = failure;
    } else if (failure.error != Error::non_empty_group && failure.error != Error::unknown_member_id) {
      spdlog::warn(
          "group {}: dogear may not delete the cluster's copy and write it anew ({}), so its offsets expire a "
          "retention period after its last member there left, unless one joins",
          protocol::quoted(id.text), failure.message);
    }
  };

  // Brokers hide the offsets of topics that dogear's own client may not describe, so deleting the copy could lose some.
  // Asking about a made-up name tests whether it may describe every topic. A handover goes ahead regardless, since the
  // client that wants the group for another protocol cannot go on without the delete.
  if (ids.empty()) return;
  const auto made_up = cluster_.topic_ids({"any-topic-at-all.dogear"});
  std::erase_if(ids, [&](const GroupId& id) {
    if (made_up && !made_up->empty()) return false;
    if (access.run_if_here(id, [](StepContext&, Group& group) { return group.move.handover_wanted; }).value)
      return false;
    keep_copy(id, {.message = made_up ? "it may not describe every topic" : made_up.error().message}, true);
    return true;
  });

  const Failures unwritable = resolve(access, ids, {.rewrite = true});
  // A write without an answer could land after the group has moved on.
  for (const auto& [id, failure] : unwritable) keep_copy(id, failure, failure.error != Error::request_timed_out);
  std::erase_if(ids, [&](const GroupId& id) { return unwritable.contains(id); });

  for (const GroupId& id : ids) access.run_if_here(id, recreate_copy);
  std::vector<GroupId> refused;
  for (const auto& [id, failure] : resolve(access, ids, {})) {
    const bool may_stay = failure.error == Error::non_empty_group || failure.error == Error::group_authorization_failed;
    const bool stays = may_stay && access.run_if_here(id, keep_refused_copy).value;
    keep_copy(id, failure, stays);
    if (stays) refused.push_back(id);
  }
  // A large copy is deleted in pieces, so a refusal may have come half way.
  failures.merge(resolve(access, refused, {}));
}

// The broker that was asked about the topics may be behind, so the groups' coordinators decide. They are asked twice,
// since one that has only just started may know no topics either.
void MirrorPasses::write_unknown_topics(const ShardAccess& access, std::vector<GroupId> ids, Failures& failures) {
  for (int attempt = 0; attempt < 2 && !ids.empty(); ++attempt) {
    access.environment().sleep_for(std::chrono::seconds{attempt});
    for (auto& [id, failure] : resolve(access, std::exchange(ids, {}), {.unknown_topics = true})) {
      if (failure.error == Error::unknown_topic_or_partition) {
        ids.push_back(id);
      } else {
        failures[id] = std::move(failure);
      }
    }
  }
}

MirrorPasses::Failures MirrorPasses::resolve(const ShardAccess& access, std::vector<GroupId> ids, MirrorMode mode) {
  mode.resolve = true;
  // A deleted group takes one pass to delete and one to write, one more if the delete was once refused, and one more if
  // its coordinator has moved or the reading was out of date.
  constexpr int max_passes = 5;
  Failures failures;
  for (int attempt = 0; attempt < max_passes && !ids.empty(); ++attempt) {
    Instant late_writes;
    for (const GroupId& id : ids) {
      failures.erase(id);
      access.run_if_here(id, [&](StepContext&, Group& group) {
        late_writes = std::max(late_writes, group.mirror.unconfirmed_write_until);
      });
    }
    access.environment().sleep_until(late_writes);
    in_batches(ids, [&](auto some) { failures.merge(pass(access, some, mode, Patience::usual)); });
    std::erase_if(ids, [&](const GroupId& id) {
      if (const auto failure = failures.find(id); failure != failures.end())
        return failure->second.error != Error::not_coordinator;
      return !access.run_if_here(id, [](StepContext&, Group& group) { return group.mirror.removal_owed; }).value;
    });
  }
  for (const GroupId& id : ids)
    failures.try_emplace(id, Error::unknown_server_error, "the cluster's copy keeps changing");
  return failures;
}

void MirrorPasses::leave_tombstones(const ShardAccess& access, std::vector<GroupId> ids) {
  if (ids.empty()) return;
  Sequences begun;
  std::erase_if(ids, [&](const GroupId& id) {
    const auto [begins, until] = access.run_if_here(id, begin_tombstone);
    begun.push_back(until);
    return !begins;
  });
  const absl::Cleanup end = [&] {
    for (const GroupId& id : ids) access.run_if_here(id, end_tombstone);
  };
  access.shards().wait_until_durable(begun);  // or after a crash the member would be taken for a consumer
  const auto results = cluster_.join_and_leave(ids, own_session_timeout(access.shards().settings()));
  for (size_t i = 0; i < ids.size(); ++i) {
    if (results[i]) continue;
    spdlog::warn("group {}: its deletion leaves no tombstone in the cluster's __consumer_offsets: {}",
                 protocol::quoted(ids[i].text), results[i].error().message);
  }
}

MirrorPasses::Failures MirrorPasses::pass(const ShardAccess& access, std::span<const GroupId> wanted,
                                          const MirrorMode& mode, Patience patience) {
  using enum PassQueue::IfBusy;
  const PassQueue::Place place(queue_, access.environment(), wanted, mode.resolve ? wait : leave_out);
  const std::vector<GroupId>& ids = place.groups();
  if (ids.empty()) return {};
  if (mode.resolve) resolve_transactions(access, ids);
  const CopyReader::Copies copies = reader_.read(access, ids, patience);

  Failures failures;
  std::vector<Deferred<MirrorPlan>> plans(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    const CopyReader::Copy& copy = copies.groups[i];
    if (!copy.offsets) continue;
    plans[i] = access.run_if_here(ids[i], [&](StepContext& step, Group& group) {
      if (copies.asked >= group.mirror.unconfirmed_write_until && copy.stamp == stamp_of(group))
        return plan_mirror(step, group, {*copy.offsets, copies.topics}, mode);
      failures[group.id] = {Error::not_coordinator, "what was read of the cluster was out of date"};
      return MirrorPlan{};
    });
  }

  const std::vector<MirrorOutcome> outcomes = carry_out(access, ids, plans);
  for (size_t i = 0; i < ids.size(); ++i) {
    if (copies.groups[i].given_up) continue;
    MirrorOutcome outcome = outcomes[i];
    if (!copies.groups[i].offsets) outcome.of_rest = failure_of(copies.groups[i].offsets.error());
    access.run_if_here(ids[i],
                       [&](StepContext& step, Group& group) { finish_mirror(step, group, plans[i].value, outcome); });
    if (outcome.of_rest || outcome.of_group_delete) {
      failures[ids[i]] = outcome.of_rest ? *outcome.of_rest : *outcome.of_group_delete;
    } else if (plans[i].value.held_back) {
      failures[ids[i]] = {Error::unstable_offset_commit, "a transaction is open"};
    }
  }
  return failures;
}

std::vector<MirrorOutcome> MirrorPasses::carry_out(const ShardAccess& access, std::span<const GroupId> ids,
                                                   const std::vector<Deferred<MirrorPlan>>& plans) {
  std::vector<MirrorOutcome> outcomes(ids.size());
  std::vector<bool> given_up(ids.size());
  const auto give_up = [&](size_t i, const std::string& why) {
    outcomes[i].of_rest = outcomes[i].of_group_delete = MirrorFailure{Error::unknown_server_error, why};
    given_up[i] = true;
  };
  try {
    // The cluster may hold only what is durable here, and what a restarted dogear will know for its own.
    for (const auto& plan : plans) access.shards().wait_until_durable({plan.until});
  } catch (const std::runtime_error& error) {
    for (size_t i = 0; i < ids.size(); ++i) give_up(i, error.what());
  }
  // `change` gives the group's part in one kind of call, or null. The calls of one kind are in flight together.
  const auto send = [&](auto call, auto change, std::optional<MirrorFailure> MirrorOutcome::* result) {
    std::vector<cluster::GroupChange> changes;
    std::vector<size_t> indexes;
    for (size_t i = 0; i < ids.size(); ++i) {
      const std::optional<MirrorFailure>& earlier =
          outcomes[i].of_rest ? outcomes[i].of_rest : outcomes[i].of_group_delete;
      const Offsets* offsets = change(plans[i].value);
      if (offsets == nullptr) continue;
      const auto still_owned = [&access, &id = ids[i]] { return access.holds(id); };
      if (!still_owned()) give_up(i, "this instance's lease has lapsed");
      if (given_up[i]) continue;
      if (earlier && earlier->error == Error::request_timed_out) {
        outcomes[i].of_rest = earlier;
        continue;
      }
      changes.push_back({ids[i], *offsets, still_owned});
      indexes.push_back(i);
    }
    const std::vector<cluster::Result<void>> results = (cluster_.*call)(changes);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) outcomes[indexes[i]].*result = failure_of(results[i].error());
    }
  };
  send(
      &cluster::Cluster::delete_groups,
      [](const MirrorPlan& plan) { return plan.delete_group ? &plan.deletes : nullptr; },
      &MirrorOutcome::of_group_delete);
  send(
      &cluster::Cluster::delete_offsets,
      [](const MirrorPlan& plan) { return plan.deletes.empty() ? nullptr : &plan.deletes; }, &MirrorOutcome::of_rest);
  send(
      &cluster::Cluster::write_offsets,
      [](const MirrorPlan& plan) { return plan.writes.empty() ? nullptr : &plan.writes; }, &MirrorOutcome::of_rest);
  return outcomes;
}

}  // namespace dogear::coordinator
