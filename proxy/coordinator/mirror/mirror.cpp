#include "proxy/coordinator/mirror/mirror.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/coordinator/mirror/cluster_watch.h"
#include "proxy/groups/ownership/ownership.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr auto round_interval = 2s;
constexpr auto members_interval = 5s;
constexpr auto topics_interval = 15s;
constexpr auto last_round_time = 4s;

// Unchanged groups are compared with the cluster this often, until that would be more than this many in a round.
constexpr auto check_interval = 5s;
constexpr size_t checks_per_round = 100;

// Of groups with the time at which each was last asked about, those that have waited longest.
std::vector<GroupId> longest_waiting(std::vector<std::pair<Instant, GroupId>> groups) {
  std::ranges::sort(groups);
  groups.resize(std::min(groups.size(), checks_per_round));
  std::vector<GroupId> ids;
  ids.reserve(groups.size());
  for (auto& [asked, id] : groups) ids.push_back(std::move(id));
  return ids;
}

}  // namespace

void Mirror::start() {
  running_ = true;
  topics_checked_ = environment_.now();
  shards_.mirror_thread().start(environment_.now() + round_interval, [this](const std::stop_token& stop) {
    try_round(stop);
    return environment_.now() + round_interval;
  });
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
  try_round(stopped.get_token());
}

void Mirror::try_round(const std::stop_token& stop) {
  try {
    round(stop);
  } catch (const std::runtime_error& error) {
    report(error.what());
  }
}

// The last round is the only chance for a group that is being held back just now.
void Mirror::wait_for_held_groups() {
  Instant last;
  ShardAccess(shards_).run_on_all([&](StepContext& step, Group& group) {
    const bool worth_it =
        enabled_ && group.mirror.offsets_changed && group.mirror.not_before <= step.now + last_round_time / 2;
    if (worth_it) last = std::max(last, group.mirror.not_before);
  });
  environment_.sleep_until(last);
}

void Mirror::round(const std::stop_token& stop) {
  const ShardAccess access(shards_);
  const MirrorMode mode{.write = enabled_};
  std::vector<GroupId> due;
  std::vector<GroupId> handovers;
  std::vector<GroupId> in_transactions;
  std::vector<std::pair<Instant, GroupId>> checks;
  std::vector<std::pair<Instant, GroupId>> in_outage;
  std::string failure;
  bool any_local = false;
  access.run_on_all([&](StepContext& step, Group& group) {
    any_local |= group.local();
    if (has_pending_offsets(group)) in_transactions.push_back(group.id);
    if (group.outage.away && !group.outage.silent) in_outage.emplace_back(group.outage.looked_for, group.id);
    if (step.settings.isolated) return;
    if (group.move.handover_wanted) return handovers.push_back(group.id);
    const MirrorDue kind = mirror_due(step, group, mode, check_interval);
    if (kind == MirrorDue::change) due.push_back(group.id);
    if (kind == MirrorDue::check) checks.emplace_back(group.mirror.checked, group.id);
  });
  if (!stop.stop_requested()) {
    std::ranges::move(longest_waiting(std::move(checks)), std::back_inserter(due));
    look_for_coordinators(access, cluster_, longest_waiting(std::move(in_outage)));
  }
  passes_.resolve_transactions(access, in_transactions);
  hand_over(access, handovers);
  passes_.run(access, due, mode);
  access.run_on_all([&](StepContext&, Group& group) {
    if (group.mirror.failure.empty() || !group.ownership.conflict.empty() || !failure.empty()) return;
    failure = fmt::format("group {}: {}", protocol::quoted(group.id.text), group.mirror.failure);
  });
  report(failure);

  if (stop.stop_requested() || !any_local) return;
  if (!shards_.policy().isolated && environment_.now() >= members_checked_ + members_interval) {
    members_checked_ = environment_.now();
    look_for_members(access, cluster_);
  }
  if (environment_.now() >= topics_checked_ + topics_interval) {
    topics_checked_ = environment_.now();
    look_for_deleted_topics(access, cluster_, topics_);
  }
}

void Mirror::hand_over(const ShardAccess& access, const std::vector<GroupId>& ids) {
  const absl::Cleanup let_requests_go_on = [&] {
    for (const GroupId& id : ids) access.run_if_here(id, end_move);
  };
  const auto failures = passes_.write_for_good(access, ids);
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
  access.run_on_all([&](StepContext&, Group& group) {
    status.groups_behind +=
        (group.mirror.removal_owed && !shards_.policy().isolated) || (enabled_ && group.mirror.offsets_changed);
    status.groups_failing += !group.mirror.failure.empty();
  });
  const std::scoped_lock lock(status_mutex_);
  status.failure = failure_;
  status.last_success = last_success_;
  return status;
}

}  // namespace dogear::coordinator
