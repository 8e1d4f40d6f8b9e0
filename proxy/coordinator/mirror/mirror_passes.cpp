#include "proxy/coordinator/mirror/mirror_passes.h"

#include <deque>
#include <set>

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/groups/offsets/offset_rules.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::coordinator {

using namespace groups;

namespace {

constexpr size_t groups_per_pass = 100;

MirrorFailure failure_of(const cluster::Failure& failure) { return {failure.error, failure.message}; }

void in_batches(std::span<const GroupId> ids, auto handle) {
  for (size_t at = 0; at < ids.size(); at += groups_per_pass)
    handle(ids.subspan(at, std::min(groups_per_pass, ids.size() - at)));
}

}  // namespace

MirrorPasses::Failures MirrorPasses::run(const ShardAccess& access, std::span<const GroupId> ids, MirrorMode mode) {
  Failures failures;
  in_batches(ids, [&](std::span<const GroupId> some) { failures.merge(pass(access, some, mode)); });
  return failures;
}

void MirrorPasses::resolve_transactions(const ShardAccess& access, std::span<const GroupId> ids) {
  if (ids.size() > groups_per_pass) return in_batches(ids, [&](auto some) { resolve_transactions(access, some); });
  std::deque<PendingQuery> queries;
  std::deque<Offsets> wanted;
  std::vector<cluster::GroupChange> questions;
  for (const GroupId& id : ids) {
    PendingQuery query = access.run_if_here(id, [](StepContext&, Group& group) { return pending_query(group); }).value;
    if (!query.empty()) questions.push_back({id, wanted.emplace_back(queries.emplace_back(std::move(query)).wanted())});
  }
  if (questions.empty() || !cluster_.check_cluster()) return;
  const auto answers = cluster_.read_stable_offsets(questions);
  for (size_t i = 0; i < answers.size(); ++i) {
    if (!answers[i]) continue;
    access.run_if_here(questions[i].group, [&](StepContext& step, Group& group) {
      groups::resolve(step, group, queries[i], *answers[i], Stability::required);
    });
  }
}

void MirrorPasses::resolve_all_transactions(const ShardAccess& access, const std::optional<GroupId>& only) {
  std::vector<GroupId> ids;
  access.run_on_all([&](StepContext&, Group& group) {
    if (has_pending_offsets(group) && only.value_or(group.id) == group.id) ids.push_back(group.id);
  });
  resolve_transactions(access, ids);
}

MirrorPasses::Failures MirrorPasses::write_for_good(const ShardAccess& access, const std::vector<GroupId>& ids) {
  Failures failures = resolve(access, ids, {});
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
  const auto keep_copy = [&](const GroupId& id, const MirrorFailure& failure, bool intact) {
    if (!intact) {
      failures[id] = failure;
    } else if (failure.error != Error::non_empty_group && failure.error != Error::unknown_member_id) {
      spdlog::warn(
          "group {}: dogear may not delete the cluster's copy and write it anew ({}), so its offsets expire a "
          "retention "
          "period after its last member there left, unless one joins",
          protocol::quoted(id.text), failure.message);
    }
  };

  // Brokers leave the topics that dogear's own client may not describe out of the copy that they show it. A client
  // that wants the group for another protocol cannot go on without the delete.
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
      failure.error == Error::unknown_topic_or_partition ? ids.push_back(id) : void(failures[id] = std::move(failure));
    }
  }
}

MirrorPasses::Failures MirrorPasses::resolve(const ShardAccess& access, std::vector<GroupId> ids, MirrorMode mode) {
  mode.resolve = true;
  // A deleted group takes one pass to delete and one to write, one more if the delete was once refused, and one more if
  // its coordinator has moved.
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
    failures.merge(run(access, ids, mode));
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

MirrorPasses::Failures MirrorPasses::pass(const ShardAccess& access, std::span<const GroupId> ids, MirrorMode mode) {
  // One pass at a time, in order of arrival. A mutex would let the mirror's own passes starve an operator's.
  for (const uint64_t place = passes_begun_++; passes_ended_ != place;)
    access.environment().sleep_for(std::chrono::milliseconds{1});
  const absl::Cleanup end = [this] { ++passes_ended_; };
  if (mode.resolve) resolve_transactions(access, ids);
  // What is read is out of date if the group is adopted anew meanwhile, an inherited transaction ends, or an earlier
  // write lands.
  const auto stamp = [](StepContext&, Group& group) {
    return std::pair{group.ownership.adopted, has_inherited_pending_offsets(group)};
  };
  std::vector<std::pair<Timestamp, bool>> stamps;
  for (const GroupId& id : ids) stamps.push_back(access.run_if_here(id, stamp).value);

  const Instant read_at = access.environment().now();
  const cluster::Result<void> same_cluster = cluster_.check_cluster();
  const auto upstream = same_cluster
                            ? cluster_.read_offsets(ids)
                            : std::vector<cluster::Result<Offsets>>(ids.size(), std::unexpected(same_cluster.error()));
  const cluster::Result<TopicStates> topics = same_cluster ? topics_of(access, ids, upstream) : TopicStates{};

  std::vector<Deferred<MirrorPlan>> plans(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    if (!upstream[i] || !topics) continue;
    plans[i] = access.run_if_here(ids[i], [&](StepContext& step, Group& group) {
      if (read_at < group.mirror.unconfirmed_write_until || stamp(step, group) != stamps[i])
        return MirrorPlan{.held_back = true};
      return plan_mirror(step, group, *upstream[i], *topics, mode);
    });
  }

  const std::vector<MirrorOutcome> outcomes = carry_out(access.shards(), ids, plans);
  Failures failures;
  for (size_t i = 0; i < ids.size(); ++i) {
    MirrorOutcome outcome = outcomes[i];
    if (!upstream[i] || !topics) outcome.of_rest = failure_of(upstream[i] ? topics.error() : upstream[i].error());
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

cluster::Result<TopicStates> MirrorPasses::topics_of(const ShardAccess& access, std::span<const GroupId> ids,
                                                     const std::vector<cluster::Result<Offsets>>& upstream) {
  std::set<std::string> names;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (!upstream[i]) continue;
    for (const auto& topic : *upstream[i]) names.insert(topic.name);
    access.run_if_here(ids[i], [&](StepContext&, Group& group) {
      for (std::string& name : topics_to_fetch(group)) names.insert(std::move(name));
    });
  }
  return topics_.ask(names);
}

std::vector<MirrorOutcome> MirrorPasses::carry_out(const Shards& shards, std::span<const GroupId> ids,
                                                   const std::vector<Deferred<MirrorPlan>>& plans) {
  std::vector<MirrorOutcome> outcomes(ids.size());
  std::vector<bool> given_up(ids.size());
  const auto give_up = [&](size_t i, const std::string& why) {
    outcomes[i].of_rest = outcomes[i].of_group_delete = MirrorFailure{Error::unknown_server_error, why};
    given_up[i] = true;
  };
  try {
    // The cluster may hold only what is durable here, and what a restarted dogear will know for its own.
    for (const auto& plan : plans) shards.wait_until_durable({plan.until});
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
      if (!shards.log().leased(shards.partition_of(ids[i]))) give_up(i, "this instance's lease has lapsed");
      if (given_up[i]) continue;
      if (earlier && earlier->error == Error::request_timed_out) {
        outcomes[i].of_rest = earlier;
        continue;
      }
      changes.push_back({ids[i], *offsets});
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
