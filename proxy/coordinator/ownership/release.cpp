// Giving groups back to the cluster.
#include <fmt/format.h>

#include "proxy/coordinator/mirror/mirror.h"
#include "proxy/coordinator/ownership/adoption_steps.h"
#include "proxy/coordinator/ownership/operator_adoption.h"

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

using ReleaseOutcomes = std::map<GroupId, std::expected<MoveOutcome, Refusal>>;

constexpr auto drain_timeout = 15s;
constexpr size_t groups_per_write = 100;

// Releases local groups. Each goes as soon as its own members have committed, so none waits for the slowest.
class Releases {
 public:
  Releases(const Job& job, const MoveOptions& options) : job_(job), options_(options) {}
  Releases(Releases&&) = delete;

  ~Releases() {
    for (const auto& [id, deadline] : draining_) access_.run_if_here(id, end_move);
  }

  ReleaseOutcomes run(std::vector<GroupId> ids) {
    total_ = ids.size();
    // One whose coordinator does not answer would hold up those that are written with it.
    const auto slow = std::ranges::partition(ids, [&](const GroupId& id) {
      return !access_.run(id, [](StepContext&, Group& group) { return group.mirror.slow; }).value;
    });
    release_each({ids.begin(), slow.begin()});
    release_each(slow);
    return std::move(outcomes_);
  }

 private:
  void release_each(std::span<const GroupId> waiting) {
    while (!waiting.empty() || !draining_.empty()) {
      refuse_if_stopping(job_);
      std::vector<GroupId> ready = find_ready();
      // A draining group holds up its clients, so begin only as many as can be written soon.
      const size_t more = std::min(waiting.size(), groups_per_write - ready.size());
      for (const GroupId& id : waiting.first(more)) begin(id);
      waiting = waiting.subspan(more);
      if (more > 0) ready = find_ready();
      report();
      if (ready.empty()) {
        job_.environment.sleep_for(20ms);
      } else {
        finish(ready);
      }
    }
  }

  void begin(const GroupId& id) {
    const auto began = access_.run(id, [](StepContext& step, Group& group) {
      step.effects.wake_mirror |= !group.transactions.empty();  // to resolve them
      return begin_release(step, group);
    });
    if (began.value) {
      draining_[id] = job_.environment.now() + drain_timeout;
    } else {
      outcomes_[id] = std::unexpected(Refusal(Refusal::not_now, id, "the group is being moved already; try again"));
    }
  }

  std::vector<GroupId> find_ready() const {
    const auto is_ready = [](StepContext& step, Group& group) {
      return ready_to_release(group) && step.now >= group.mirror.unconfirmed_write_until;
    };
    std::vector<GroupId> ready;
    for (const auto& [id, deadline] : draining_) {
      if (job_.environment.now() >= deadline || access_.run(id, is_ready).value) ready.push_back(id);
      if (ready.size() == groups_per_write) break;
    }
    return ready;
  }

  void report() const {
    if (draining_.empty()) return;
    const std::string first = protocol::quoted_start(draining_.begin()->first.text);
    const std::string others = draining_.size() > 1 ? fmt::format(" and {} more", draining_.size() - 1) : "";
    const std::string count = total_ > 1 ? fmt::format("{} of {} groups are done; ", outcomes_.size(), total_) : "";
    job_.activity->set(fmt::format("{}waiting for the last commits of group {}{}", count, first, others));
  }

  void finish(const std::vector<GroupId>& ids) {
    for (const GroupId& id : ids) {
      access_.run(id, [](StepContext&, Group& group) {
        freeze(group);
        group.mirror.merged.clear();
      });
    }
    const auto failures =
        job_.mirror.passes().write_for_release(access_, ids, {.keep = options_.keep, .caller = job_.caller});
    Sequences released;
    for (const GroupId& id : ids) {
      const auto failure = failures.find(id);
      outcomes_[id] = release_one(id, failure != failures.end() ? &failure->second : nullptr, released);
    }
    access_.shards().wait_until_durable(released);
    for (const GroupId& id : ids) {
      access_.run_if_here(id, end_move);
      draining_.erase(id);
    }
  }

  std::expected<MoveOutcome, Refusal> release_one(const GroupId& id, const MirrorFailure* failure,
                                                  Sequences& released) {
    MoveOutcome outcome{"released", take_merged(job_, id)};
    // Members there refuse even a write that changes nothing.
    if (failure != nullptr && failure->error == Error::unknown_member_id &&
        access_.run(id, [](StepContext&, Group& group) { return has_current_copy(group); }).value)
      failure = nullptr;
    if (failure != nullptr) {
      if (auto refusal = refusal_for(id, *failure)) {
        if (outcome.differences.empty()) return std::unexpected(std::move(*refusal));
        return std::unexpected(
            Refusal(refusal->kind, id,
                    fmt::format("{}. Its two sides have been merged{}; 'dogear offsets undo' takes that back",
                                refusal->reason(), kept_in_words(outcome.differences))));
      }
      outcome.result += " without its latest offsets: " + failure->message;
    } else {
      outcome.result += kept_in_words(outcome.differences);
    }
    const auto step_result = access_.run(id, [&](StepContext& step, Group& group) {
      if (group.has_pause()) outcome.result += "; that ends its pause, so its consumers read again";
      if (group.steering && !group.steering->orders().drains.empty())
        outcome.result += "; its drained members get partitions again";
      step.caller.host = job_.caller;
      if (failure != nullptr) record_unwritten(step, group);
      groups::release(step, group, Pin::yes);
    });
    released.push_back(step_result.until);
    return outcome;
  }

  // Null if the group may go, though the cluster lacks its latest offsets.
  std::optional<Refusal> refusal_for(const GroupId& id, const MirrorFailure& failure) const {
    // Consumers that are members there have moved already, and go by what the cluster has.
    const bool runs_there = failure.error == Error::unknown_member_id;
    const bool may_force =
        runs_there || access_.run(id, [](StepContext&, Group& group) { return has_whole_copy(group); }).value;
    if ((options_.force && may_force) || (options_.keep == Side::cluster && runs_there)) return std::nullopt;
    return Refusal(
        failure.error == Error::request_timed_out ? Refusal::unavailable : Refusal::not_now, id,
        fmt::format("its offsets cannot be written to the cluster ({}); {}", failure.message,
                    may_force ? "--force releases it with the older ones there"
                              : "only dogear has some of them, so even --force keeps it local: mend that cause, or "
                                "save them with 'dogear offsets export' and delete the group"));
  }

  const Job& job_;
  const ShardAccess& access_ = *job_.access;
  const MoveOptions options_;
  size_t total_ = 0;
  std::map<GroupId, Instant> draining_;  // until when
  ReleaseOutcomes outcomes_;
};

// Answers a dry run, or refuses early. Null if the release is to go ahead. Checking first matters, since the release
// itself would merge the two sides before it finds that it cannot write.
std::optional<std::expected<MoveOutcome, Refusal>> plan_release(const Job& job, const GroupId& id,
                                                                const MoveOptions& options) {
  const auto [in_conflict, paused] = job.access->run_durably(
      id, [](StepContext&, Group& group) { return std::pair{!group.ownership.conflict.empty(), group.has_pause()}; });
  const bool may_be_refused = in_conflict && !options.force && options.keep != Side::cluster;
  if (!options.dry_run && !may_be_refused) return std::nullopt;
  auto differences = job.mirror.reader().find_differences(*job.access, id, options.keep);
  if (!differences) return std::unexpected(cannot_ask(id, differences.error()));
  const auto has_members_there = [&] {
    const auto described = job.cluster.describe_group(id);
    return described && *described && (*described)->has_members();
  };
  if (may_be_refused && std::ranges::count(*differences, Side::dogear, &Difference::kept) > 0 && has_members_there()) {
    const std::string why =
        "its offsets cannot be written to the cluster, where it has members; stop them, or release it with the offsets "
        "that they have, by --keep cluster or --force";
    if (!options.dry_run) return std::unexpected(Refusal(Refusal::not_now, id, why));
    return MoveOutcome{"would be refused: " + why, std::move(*differences)};
  }
  if (!options.dry_run) return std::nullopt;
  return MoveOutcome{"would be released" + kept_in_words(*differences) + (paused ? "; that would end its pause" : ""),
                     std::move(*differences)};
}

ReleaseOutcomes release_local(const Job& job, std::vector<GroupId> ids, const MoveOptions& options) {
  ReleaseOutcomes outcomes;
  std::erase_if(ids, [&, total = ids.size()](const GroupId& id) {
    if (options.dry_run) job.activity->set(fmt::format("comparing group {} of {}", outcomes.size() + 1, total));
    auto outcome = plan_release(job, id, options);
    return outcome && outcomes.emplace(id, std::move(*outcome)).second;
  });
  outcomes.merge(Releases(job, options).run(std::move(ids)));
  return outcomes;
}

// Unlike an edit, a release can go on if the comparison fails, since it merges the two sides itself.
void try_to_compare(const Job& job, std::vector<GroupId> ids) {
  std::ignore = job.mirror.reader().compare(*job.access, std::move(ids), cluster::Patience::usual);
}

void stop_adoptions(const Job& job, bool stopped) {
  job.access->run_on_partitions_durably(
      [&](StepContext& step, PartitionGroups& state) { state.stop_adoptions(step, stopped); });
}

}  // namespace

MoveOutcome release(const Job& job, const GroupId& id, const MoveOptions& options) {
  refuse_if_isolated(job);
  try_to_compare(job, {id});
  const auto ownership = job.access->run_durably(id, [](StepContext&, Group& group) { return group.ownership; });
  if (ownership.pinned_upstream) return {"already released"};
  if (!ownership.local) {
    if (!answer_or_refuse(id, job.cluster.describe_group(id))) throw no_such_group(id);
    if (options.dry_run) return {"would be pinned to the cluster, which has it already"};
    const bool pinned = job.access->run_durably(id, [](StepContext& step, Group& group) {
      pin_to_cluster(step, group);
      return group.ownership.pinned_upstream;
    });
    if (pinned) return {"pinned to the cluster, which had it already"};
  }
  const auto outcome = release_local(job, {id}, options).at(id);
  if (!outcome) throw outcome.error();
  return *outcome;
}

ReleaseOutcomes release_all(const Job& job, const MoveOptions& options) {
  refuse_if_isolated(job);
  if (!options.dry_run) stop_adoptions(job, true);
  std::vector<GroupId> ids;
  const auto find_groups = [&] {
    bool settled = true;
    ids.clear();
    job.access->run_on_all([&](StepContext&, Group& group) {
      if (group.local() || group.move.phase == Move::Phase::adopting) ids.push_back(group.id);
      settled &= group.move.phase == Move::Phase::none;
    });
    return settled;
  };
  find_groups();
  try_to_compare(job, ids);
  wait_for(job, heartbeat_timeout, find_groups);
  return release_local(job, ids, options);
}

void resume_adoptions(const Job& job) {
  if (job.access->shards().policy().observe_only) throw Refusal(Refusal::not_now, "dogear runs with --observe-only");
  job.access->run_on_all(unpin);
  stop_adoptions(job, false);
}

}  // namespace dogear::coordinator
