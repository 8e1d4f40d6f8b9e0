#include "proxy/admin/retention_keeper.h"

#include <spdlog/spdlog.h>

namespace dogear::admin {

using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr auto expiry_look_interval = 500ms;
constexpr auto comparison_interval = 10s;
constexpr auto comparison_retry_interval = 2s;
constexpr auto quiet_failure_time = 20s;  // instances come and go

}  // namespace

RetentionKeeper::RetentionKeeper(const Services& services)
    : services_(services), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void RetentionKeeper::run(const std::stop_token& stop) {
  Instant next_comparison;
  Instant warn_at = Instant::clock::now() + quiet_failure_time;
  shards::Alarm alarm;
  for (Instant next; alarm.wait_until(next, stop) && !services_.stopping.stop_requested();) {
    next = Instant::clock::now() + expiry_look_interval;
    if (Instant::clock::now() < next_comparison && !expiry_is_due()) continue;
    try {
      compare();
      next_comparison = Instant::clock::now() + comparison_interval;
      warn_at = next_comparison + quiet_failure_time;
    } catch (const std::exception& error) {
      next = next_comparison = Instant::clock::now() + comparison_retry_interval;
      if (Instant::clock::now() < warn_at) continue;
      warn_at = never;
      spdlog::warn("no offsets expire until all partitions' retention rules can be compared: {}", error.what());
    }
  }
}

bool RetentionKeeper::expiry_is_due() const {
  bool due = false;
  shards::Errand(services_.shards).run_on_partitions([&](Turn&, Coordinator& coordinator) {
    due |= coordinator.expiry_due_since() != never;
  });
  return due;
}

void RetentionKeeper::compare() {
  const Instant began = Instant::clock::now();
  const shards::Errand errand(services_.shards);
  std::optional<Settings> settings;
  errand.run_on_partitions([&](Turn& turn, Coordinator&) {
    if (!settings) settings = turn.settings;
  });
  if (!settings) return;  // this instance has no partition

  const HttpRequest request;
  const Target target;
  const std::vector<RuleSet> sets = gather_rule_sets({services_, request, target, {}, errand});
  std::vector<RetentionRules> all;
  std::ranges::transform(sets, std::back_inserter(all), &RuleSet::rules);
  const RetentionRules agreed = RetentionRules::reconcile(all, *settings);
  for (const RuleSet& set : sets) {
    size_t own = 0;
    for (const int32_t partition : set.partitions) {
      if (!services_.shards.serves(partition) || !services_.shards.log().leased(partition)) continue;
      own += mend(partition, set.rules, agreed, began) ? 1 : 0;
    }
    if (own > 0 && set.rules.rules() != agreed.rules())
      spdlog::warn(
          "reconciled the retention rules, which differed in {} partitions of the log; check them with "
          "'dogear retention list'",
          own);
  }
}

// False if an operator has changed the partition's rules since they were seen, which calls for another comparison.
bool RetentionKeeper::mend(int32_t partition, const RetentionRules& seen, const RetentionRules& agreed,
                           Instant compared) const {
  bool unchanged = false;
  const shards::Errand::Partitions one{partition};
  shards::Errand(services_.shards, &one).run_on_partitions([&](Turn& turn, Coordinator& coordinator) {
    unchanged = coordinator.retention() == seen;
    if (!unchanged) return;
    if (seen != agreed) coordinator.replace_retention(turn, agreed);
    if (coordinator.expiry_due_since() <= compared) coordinator.expire_offsets(turn);
  });
  return unchanged;
}

}  // namespace dogear::admin
