#include "proxy/coordinator/mirror/mirror.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/coordinator/mirror/cluster_watch.h"
#include "proxy/coordinator/runtime/longest_waiting.h"
#include "proxy/groups/ownership/ownership.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::coordinator {

using namespace groups;
using cluster::Patience;
using namespace std::chrono_literals;

namespace {

constexpr auto prompt_round_interval = 1s;
constexpr auto round_interval = 2s;  // for all but changes
constexpr auto members_interval = 5s;
constexpr auto topics_interval = 15s;
constexpr auto last_round_time = 4s;

// A round's budget for comparing unchanged groups with the cluster.
constexpr size_t offsets_checked = 10'000;
constexpr size_t checked_group_cost = 20;  // a group's fixed cost, counted in offsets

constexpr size_t retries_per_round = 100;
constexpr size_t comparisons_per_listing = 2000;
constexpr size_t tombstones_per_round = 20;  // each takes a client, with its threads and connections

void run_on_those_needing_it(const ShardAccess& access, auto action) {
  access.run_on_partitions([&](StepContext& step, PartitionGroups& state) {
    state.each_needing_mirror([&](Group& group) { action(step, group); });
  });
}

std::vector<GroupId> groups_to_check(const ShardAccess& access, const MirrorMode& mode, bool slow) {
  LongestWaiting<GroupId> due(offsets_checked, access.environment().now(), round_interval);
  const auto offer = [&](const StepContext& step, const Group& group) -> size_t {
    const size_t cost = group.offsets.size() + checked_group_cost;
    const bool wanted = group.mirror.slow == slow && !group.move.handover_wanted && !step.settings.isolated &&
                        mirror_due(step, group, mode, {}) == MirrorDue::check;
    return wanted && due.offer(group.id, group.mirror.checked, cost) ? cost : 0;
  };
  if (slow) {
    run_on_those_needing_it(access, offer);
    return due.take();
  }
  // Groups are spread evenly over the partitions, so none has much more than its share of those that are due.
  const size_t share = 4 * offsets_checked / access.scope().size();
  access.run_on_partitions([&](StepContext& step, PartitionGroups& state) {
    size_t offered = 0;
    state.each_by_last_check([&](const Group& group) {
      offered += offer(step, group);
      return offered < share &&
             (group.mirror.checked == Instant{} || step.now >= group.mirror.checked + check_interval);
    });
  });
  return due.take();
}

}  // namespace

void Mirror::start() {
  running_ = true;
  topics_checked_ = environment_.now();
  shards_.mirror_thread().start(environment_.now() + prompt_round_interval,
                                std::bind_front(&Mirror::try_round, this, &Mirror::prompt_round));
  slow_thread_->start({}, std::bind_front(&Mirror::try_round, this, &Mirror::slow_round));
}

void Mirror::stop() {
  if (!std::exchange(running_, false)) return;
  const auto timeout = environment_.make_thread("mirror-stop");
  timeout->start(environment_.now() + last_round_time, [this](const std::stop_token&) {
    cluster_.interrupt();
    return never;
  });
  shards_.mirror_thread().stop();
  wait_for_held_groups();
  std::stop_source stopped;
  stopped.request_stop();
  try_round(&Mirror::prompt_round, stopped.get_token());
  slow_thread_->stop();
  try_round(&Mirror::slow_round, stopped.get_token());
}

Instant Mirror::try_round(Round round, const std::stop_token& stop) {
  const Instant began = environment_.now();
  try {
    (this->*round)(ShardAccess(shards_), stop);
  } catch (const std::runtime_error& error) {
    report(error.what());
  }
  return round == &Mirror::prompt_round ? began + prompt_round_interval : environment_.now() + round_interval;
}

// The last round is the only chance for a group that is being held back just now.
void Mirror::wait_for_held_groups() {
  Instant last;
  run_on_those_needing_it(ShardAccess(shards_), [&](StepContext& step, Group& group) {
    const bool worth_it =
        enabled_ && group.mirror.offsets_changed && group.mirror.not_before <= step.now + last_round_time / 2;
    if (worth_it) last = std::max(last, group.mirror.not_before);
  });
  environment_.sleep_until(last);
}

void Mirror::prompt_round(const ShardAccess& access, const std::stop_token& stop) {
  copy_groups(access, Patience::brief, stop);
  std::string failure;
  bool has_slow_work = false;
  bool left_changes = false;
  run_on_those_needing_it(access, [&](StepContext&, Group& group) {
    const MirrorProgress& progress = group.mirror;
    has_slow_work |= progress.failure.empty() && (progress.slow || progress.uncompared || owes_tombstone(group));
    left_changes |= (progress.slow || progress.uncompared) && progress.offsets_changed && enabled_ &&
                    group.ownership.conflict.empty();
    if (progress.failure.empty() || !group.ownership.conflict.empty() || !failure.empty()) return;
    failure = fmt::format("group {}: {}", protocol::quoted(group.id.text), progress.failure);
  });
  if (!failure.empty() || !left_changes) report(failure);
  if (has_slow_work) slow_thread_->wake_by({});
}

void Mirror::slow_round(const ShardAccess& access, const std::stop_token& stop) {
  compare_groups(access, stop);
  copy_groups(access, Patience::usual, stop);

  LongestWaiting<GroupId> in_outage(retries_per_round, environment_.now(), round_interval);
  std::vector<GroupId> deleted;
  run_on_those_needing_it(access, [&](StepContext&, Group& group) {
    if (group.outage.away && !group.outage.silent) in_outage.offer(group.id, group.outage.looked_for, 1);
    if (owes_tombstone(group) && deleted.size() < tombstones_per_round) deleted.push_back(group.id);
  });
  const auto is_due = [&](Instant& last, Instant::duration interval) {
    if (stop.stop_requested() || environment_.now() < last + interval) return false;
    last = environment_.now();
    return true;
  };
  if (stop.stop_requested() || shards_.local_groups() == 0) return;
  look_for_coordinators(access, cluster_, in_outage.take());
  if (!shards_.policy().isolated && is_due(members_checked_, members_interval)) look_for_members(access, cluster_);
  if (is_due(topics_checked_, topics_interval)) look_for_deleted_topics(access, cluster_, topics_);
  if (!stop.stop_requested()) passes_.leave_tombstones(access, std::move(deleted));
}

// Brief patience takes the groups whose coordinators answered quickly last time. Usual patience takes the others.
void Mirror::copy_groups(const ShardAccess& access, Patience patience, const std::stop_token& stop) {
  const MirrorMode mode{.write = enabled_};
  const bool prompt = patience == Patience::brief;
  std::vector<GroupId> due;
  std::vector<GroupId> handovers;
  std::vector<GroupId> in_transactions;
  const Instant soon = stop.stop_requested() ? never : environment_.now() + 500ms;
  run_on_those_needing_it(access, [&](StepContext& step, Group& group) {
    if (group.move.handover_wanted && prompt) handovers.push_back(group.id);
    if (group.mirror.slow == prompt) return;
    if (has_pending_offsets(group)) in_transactions.push_back(group.id);
    if (step.settings.isolated || group.move.handover_wanted) return;
    if (mirror_due(step, group, mode, soon) == MirrorDue::change) due.push_back(group.id);
  });
  if (!stop.stop_requested() && (!prompt || environment_.now() >= checked_ + round_interval - 100ms)) {
    if (prompt) checked_ = environment_.now();
    std::ranges::move(groups_to_check(access, mode, !prompt), std::back_inserter(due));
  }
  passes_.resolve_transactions(access, in_transactions, patience);
  hand_over(access, handovers);
  passes_.run(access, due, mode, patience);
}

// Groups that are in use are compared on their clients' connections, if those get there first.
void Mirror::compare_groups(const ShardAccess& access, const std::stop_token& stop) {
  std::vector<GroupId> untried;
  LongestWaiting<GroupId> failed(retries_per_round, environment_.now(), round_interval);
  run_on_those_needing_it(access, [&](StepContext&, Group& group) {
    if (!group.mirror.uncompared) return;
    if (group.mirror.checked == Instant{}) {
      untried.push_back(group.id);
    } else {
      failed.offer(group.id, group.mirror.checked, 1);
    }
  });
  // A failure is noted in its group.
  for (std::span rest = untried; !rest.empty() && !stop.stop_requested();) {
    const auto some = rest.first(std::min(rest.size(), comparisons_per_listing));
    std::ignore = reader_.compare(access, {some.begin(), some.end()}, Patience::brief);
    rest = rest.subspan(some.size());
  }
  if (!stop.stop_requested()) std::ignore = reader_.compare(access, failed.take(), Patience::usual);
}

// Releases groups that a client wants for a protocol which only the cluster has.
void Mirror::hand_over(const ShardAccess& access, const std::vector<GroupId>& ids) {
  const absl::Cleanup let_requests_go_on = [&] {
    for (const GroupId& id : ids) access.run_if_here(id, end_move);
  };
  const auto failures = passes_.write_for_release(access, ids, {});
  for (const GroupId& id : ids) {
    if (!failures.contains(id))
      access.run_if_here(id, [](StepContext& step, Group& group) { release(step, group, Pin::no); });
  }
}

void Mirror::report(const std::string& failure) {
  const std::scoped_lock lock(status_mutex_);
  if (failure.empty()) last_success_ = environment_.wall_clock();
  if (failure.empty() && !failure_.empty()) spdlog::info("the mirror works again");
  if (!failure.empty() && failure_.empty()) spdlog::warn("the mirror is failing: {}", failure);
  failure_ = failure;
}

MirrorStatus Mirror::status(const ShardAccess& access) {
  MirrorStatus status{.enabled = enabled_};
  run_on_those_needing_it(access, [&](StepContext&, Group& group) {
    status.groups_behind += (group.mirror.removal_owed && !shards_.policy().isolated) ||
                            (enabled_ && group.mirror.offsets_changed) || group.mirror.writing;
    status.groups_failing += !group.mirror.failure.empty();
  });
  const std::scoped_lock lock(status_mutex_);
  status.failure = failure_;
  status.last_success = last_success_;
  return status;
}

}  // namespace dogear::coordinator
