#include "proxy/shards/mirror.h"

#include <algorithm>
#include <future>

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "protocol/text.h"
#include "proxy/groups/ownership.h"
#include "proxy/groups/transactions.h"
#include "proxy/shards/cluster_watch.h"

namespace dogear::shards {

using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr auto round_interval = 2s;
constexpr auto members_interval = 5s;
constexpr auto topics_interval = 15s;
constexpr auto stopping_time = 4s;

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
  topics_checked_ = Instant::clock::now();
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Mirror::stop() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  const auto joined = std::async(std::launch::async, [this] { thread_.join(); });
  if (joined.wait_for(stopping_time) == std::future_status::timeout) client_.interrupt();
}

void Mirror::run(const std::stop_token& stop) {
  for (bool running = true; running;) {
    running = shards_.mirror_alarm().wait_until(Instant::clock::now() + round_interval, stop);
    try {
      if (!running) wait_for_held_groups();
      round(stop);
    } catch (const std::runtime_error& error) {
      report(error.what());
    }
  }
}

// The last round is the only chance for a group that is being held back just now.
void Mirror::wait_for_held_groups() {
  Instant last;
  Errand(shards_).run_on_all([&](Turn& turn, Group& group) {
    const bool worth_it =
        enabled_ && group.mirror.offsets_changed && group.mirror.not_before <= turn.now + stopping_time / 2;
    if (worth_it) last = std::max(last, group.mirror.not_before);
  });
  std::this_thread::sleep_until(last);
}

void Mirror::round(const std::stop_token& stop) {
  const Errand errand(shards_);
  const MirrorMode mode{.write = enabled_};
  std::vector<GroupId> due;
  std::vector<GroupId> handovers;
  std::vector<GroupId> in_transactions;
  std::vector<std::pair<Instant, GroupId>> checks;
  std::vector<std::pair<Instant, GroupId>> in_outage;
  std::string failure;
  bool any_local = false;
  errand.run_on_all([&](Turn& turn, Group& group) {
    any_local |= group.local();
    if (has_candidates(group)) in_transactions.push_back(group.id);
    if (group.broker.away && !group.broker.silent) in_outage.emplace_back(group.broker.looked_for, group.id);
    if (turn.settings.isolated) return;
    if (group.move.handover_wanted) return handovers.push_back(group.id);
    const MirrorDue kind = mirror_due(turn, group, mode, check_interval);
    if (kind == MirrorDue::change) due.push_back(group.id);
    if (kind == MirrorDue::check) checks.emplace_back(group.mirror.checked, group.id);
  });
  if (!stop.stop_requested()) {
    std::ranges::move(longest_waiting(std::move(checks)), std::back_inserter(due));
    look_for_coordinators(errand, client_, longest_waiting(std::move(in_outage)));
  }
  passes_.resolve_transactions(errand, in_transactions);
  hand_over(errand, handovers);
  passes_.run(errand, due, mode);
  errand.run_on_all([&](Turn&, Group& group) {
    if (group.mirror.failure.empty() || !group.ownership.conflict.empty() || !failure.empty()) return;
    failure = fmt::format("group {}: {}", protocol::quoted(group.id.text), group.mirror.failure);
  });
  report(failure);

  if (stop.stop_requested() || !any_local) return;
  if (!shards_.policy().isolated && Instant::clock::now() >= members_checked_ + members_interval) {
    members_checked_ = Instant::clock::now();
    look_for_members(errand, client_);
  }
  if (Instant::clock::now() >= topics_checked_ + topics_interval) {
    topics_checked_ = Instant::clock::now();
    look_for_deleted_topics(errand, client_, topics_);
  }
}

void Mirror::hand_over(const Errand& errand, const std::vector<GroupId>& ids) {
  const absl::Cleanup let_requests_go_on = [&] {
    for (const GroupId& id : ids) errand.run_if_here(id, end_move);
  };
  const auto failures = passes_.write_for_good(errand, ids);
  for (const GroupId& id : ids) {
    if (!failures.contains(id)) errand.run_if_here(id, [](Turn& turn, Group& group) { release(turn, group, Pin::no); });
  }
}

void Mirror::report(const std::string& failure) {
  const std::scoped_lock lock(status_mutex_);
  if (failure.empty()) last_success_ = wall_clock_now();
  if (failure.empty() && !failure_.empty()) spdlog::info("the mirror works again");
  if (!failure.empty() && failure_.empty()) spdlog::warn("the mirror is failing: {}", failure);
  failure_ = failure;
}

Mirror::Status Mirror::status(const Errand& errand) {
  Status status{.enabled = enabled_};
  errand.run_on_all([&](Turn&, Group& group) {
    status.groups_behind +=
        (group.mirror.removal_owed && !shards_.policy().isolated) || (enabled_ && group.mirror.offsets_changed);
    status.groups_failing += !group.mirror.failure.empty();
  });
  const std::scoped_lock lock(status_mutex_);
  status.failure = failure_;
  status.last_success = last_success_;
  return status;
}

}  // namespace dogear::shards
