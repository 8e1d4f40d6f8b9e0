#include "proxy/shards/mirror_passes.h"

#include <deque>
#include <set>

#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/cluster/topics.h"
#include "proxy/groups/offset_rules.h"
#include "proxy/groups/transactions.h"

namespace dogear::shards {

using namespace groups;

namespace {

constexpr size_t groups_per_pass = 100;

MirrorFailure failure_of(const cluster::Failure& failure) { return {failure.error, failure.message}; }

void in_batches(std::span<const GroupId> ids, auto handle) {
  for (size_t at = 0; at < ids.size(); at += groups_per_pass)
    handle(ids.subspan(at, std::min(groups_per_pass, ids.size() - at)));
}

}  // namespace

MirrorPasses::Failures MirrorPasses::run(const Errand& errand, std::span<const GroupId> ids, MirrorMode mode) {
  Failures failures;
  in_batches(ids, [&](std::span<const GroupId> some) { failures.merge(pass(errand, some, mode)); });
  return failures;
}

void MirrorPasses::resolve_transactions(const Errand& errand, std::span<const GroupId> ids) {
  if (ids.size() > groups_per_pass) return in_batches(ids, [&](auto some) { resolve_transactions(errand, some); });
  std::deque<Inquiry> inquiries;
  std::deque<Offsets> wanted;
  std::vector<cluster::GroupChange> questions;
  for (const GroupId& id : ids) {
    Inquiry inquiry = errand.run_if_here(id, [](Turn&, Group& group) { return inquire(group); }).value;
    if (!inquiry.empty())
      questions.push_back({id, wanted.emplace_back(inquiries.emplace_back(std::move(inquiry)).wanted())});
  }
  if (questions.empty() || !client_.check_cluster()) return;
  const auto answers = cluster::read_stable_offsets(client_, questions);
  for (size_t i = 0; i < answers.size(); ++i) {
    if (!answers[i]) continue;
    errand.run_if_here(questions[i].group, [&](Turn& turn, Group& group) {
      groups::resolve(turn, group, inquiries[i], *answers[i], Stability::required);
    });
  }
}

MirrorPasses::Failures MirrorPasses::write_for_good(const Errand& errand, const std::vector<GroupId>& ids) {
  Failures failures = resolve(errand, ids, {});
  const auto written_and = [&](auto condition) {
    std::vector<GroupId> found;
    for (const GroupId& id : ids) {
      if (!failures.contains(id) && errand.run_if_here(id, [&](Turn&, Group& group) { return condition(group); }).value)
        found.push_back(id);
    }
    return found;
  };
  recreate_copies(errand, written_and(needs_new_copy), failures);
  write_unknown_topics(errand, written_and([](const Group& group) { return group.mirror.skips_unknown_topics; }),
                       failures);
  return failures;
}

// A copy is deleted only once it has been seen that all of it can be written again.
void MirrorPasses::recreate_copies(const Errand& errand, std::vector<GroupId> ids, Failures& failures) {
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
  const auto made_up = cluster::topic_ids(client_, {"any-topic-at-all.dogear"});
  std::erase_if(ids, [&](const GroupId& id) {
    if (made_up && !made_up->empty()) return false;
    if (errand.run_if_here(id, [](Turn&, Group& group) { return group.move.handover_wanted; }).value) return false;
    keep_copy(id, {.message = made_up ? "it may not describe every topic" : made_up.error().message}, true);
    return true;
  });

  const Failures unwritable = resolve(errand, ids, {.rewrite = true});
  // A write without an answer could land after the group has moved on.
  for (const auto& [id, failure] : unwritable) keep_copy(id, failure, failure.error != Error::request_timed_out);
  std::erase_if(ids, [&](const GroupId& id) { return unwritable.contains(id); });

  for (const GroupId& id : ids) errand.run_if_here(id, recreate_copy);
  std::vector<GroupId> refused;
  for (const auto& [id, failure] : resolve(errand, ids, {})) {
    const bool may_stay = failure.error == Error::non_empty_group || failure.error == Error::group_authorization_failed;
    const bool stays = may_stay && errand.run_if_here(id, keep_refused_copy).value;
    keep_copy(id, failure, stays);
    if (stays) refused.push_back(id);
  }
  // A large copy is deleted in pieces, so a refusal may have come half way.
  failures.merge(resolve(errand, refused, {}));
}

// The broker that was asked about the topics may be behind, so the groups' coordinators decide. They are asked twice,
// since one that has only just started may know no topics either.
void MirrorPasses::write_unknown_topics(const Errand& errand, std::vector<GroupId> ids, Failures& failures) {
  for (int attempt = 0; attempt < 2 && !ids.empty(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::seconds{attempt});
    for (auto& [id, failure] : resolve(errand, std::exchange(ids, {}), {.unknown_topics = true})) {
      failure.error == Error::unknown_topic_or_partition ? ids.push_back(id) : void(failures[id] = std::move(failure));
    }
  }
}

MirrorPasses::Failures MirrorPasses::resolve(const Errand& errand, std::vector<GroupId> ids, MirrorMode mode) {
  mode.resolve = true;
  // A deleted group takes one pass to delete and one to write, one more if the delete was once refused, and one more if
  // its coordinator has moved.
  constexpr int most_passes = 5;
  Failures failures;
  for (int attempt = 0; attempt < most_passes && !ids.empty(); ++attempt) {
    Instant stragglers;
    for (const GroupId& id : ids) {
      failures.erase(id);
      errand.run_if_here(id,
                         [&](Turn&, Group& group) { stragglers = std::max(stragglers, group.mirror.straggler_until); });
    }
    std::this_thread::sleep_until(stragglers);
    failures.merge(run(errand, ids, mode));
    std::erase_if(ids, [&](const GroupId& id) {
      if (const auto failure = failures.find(id); failure != failures.end())
        return failure->second.error != Error::not_coordinator;
      return !errand.run_if_here(id, [](Turn&, Group& group) { return group.mirror.removal_owed; }).value;
    });
  }
  for (const GroupId& id : ids)
    failures.try_emplace(id, Error::unknown_server_error, "the cluster's copy keeps changing");
  return failures;
}

MirrorPasses::Failures MirrorPasses::pass(const Errand& errand, std::span<const GroupId> ids, MirrorMode mode) {
  const std::scoped_lock lock(one_pass_);
  if (mode.resolve) resolve_transactions(errand, ids);
  // What is read is out of date if the group is adopted anew meanwhile, an inherited transaction ends, or an earlier
  // write lands.
  const auto stamp = [](Turn&, Group& group) {
    return std::pair{group.ownership.adopted, has_inherited_candidates(group)};
  };
  std::vector<std::pair<Timestamp, bool>> stamps;
  for (const GroupId& id : ids) stamps.push_back(errand.run_if_here(id, stamp).value);

  const Instant read_at = Instant::clock::now();
  const cluster::Result<void> same_cluster = client_.check_cluster();
  const auto upstream = same_cluster
                            ? cluster::read_offsets(client_, ids)
                            : std::vector<cluster::Result<Offsets>>(ids.size(), std::unexpected(same_cluster.error()));
  const cluster::Result<TopicStates> topics = same_cluster ? topics_of(errand, ids, upstream) : TopicStates{};

  std::vector<Held<MirrorPlan>> plans(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    if (!upstream[i] || !topics) continue;
    plans[i] = errand.run_if_here(ids[i], [&](Turn& turn, Group& group) {
      if (read_at < group.mirror.straggler_until || stamp(turn, group) != stamps[i])
        return MirrorPlan{.held_back = true};
      return plan_mirror(turn, group, *upstream[i], *topics, mode);
    });
  }

  const std::vector<MirrorOutcome> outcomes = carry_out(errand.shards(), ids, plans);
  Failures failures;
  for (size_t i = 0; i < ids.size(); ++i) {
    MirrorOutcome outcome = outcomes[i];
    if (!upstream[i] || !topics) outcome.of_rest = failure_of(upstream[i] ? topics.error() : upstream[i].error());
    errand.run_if_here(ids[i], [&](Turn& turn, Group& group) { finish_mirror(turn, group, plans[i].value, outcome); });
    if (outcome.of_rest || outcome.of_group_delete) {
      failures[ids[i]] = outcome.of_rest ? *outcome.of_rest : *outcome.of_group_delete;
    } else if (plans[i].value.held_back) {
      failures[ids[i]] = {Error::unstable_offset_commit, "a transaction is open"};
    }
  }
  return failures;
}

cluster::Result<TopicStates> MirrorPasses::topics_of(const Errand& errand, std::span<const GroupId> ids,
                                                     const std::vector<cluster::Result<Offsets>>& upstream) {
  std::set<std::string> names;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (!upstream[i]) continue;
    for (const auto& topic : *upstream[i]) names.insert(topic.name);
    errand.run_if_here(ids[i], [&](Turn&, Group& group) {
      for (std::string& name : topics_to_fetch(group)) names.insert(std::move(name));
    });
  }
  return topics_.ask(names);
}

std::vector<MirrorOutcome> MirrorPasses::carry_out(const Shards& shards, std::span<const GroupId> ids,
                                                   const std::vector<Held<MirrorPlan>>& plans) {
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
  // `change` gives the group's part in one step, or null. Each step's calls are in flight together.
  const auto step = [&](auto call, auto change, std::optional<MirrorFailure> MirrorOutcome::* result) {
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
    const std::vector<cluster::Result<void>> results = call(client_, changes);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i]) outcomes[indexes[i]].*result = failure_of(results[i].error());
    }
  };
  step(
      cluster::delete_groups, [](const MirrorPlan& plan) { return plan.delete_group ? &plan.deletes : nullptr; },
      &MirrorOutcome::of_group_delete);
  step(
      cluster::delete_offsets, [](const MirrorPlan& plan) { return plan.deletes.empty() ? nullptr : &plan.deletes; },
      &MirrorOutcome::of_rest);
  step(
      cluster::write_offsets, [](const MirrorPlan& plan) { return plan.writes.empty() ? nullptr : &plan.writes; },
      &MirrorOutcome::of_rest);
  return outcomes;
}

}  // namespace dogear::shards
