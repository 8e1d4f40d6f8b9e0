#include "proxy/coordinator/settings/retention_keeper.h"

#include <spdlog/spdlog.h>

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr auto expiry_look_interval = 500ms;
constexpr auto comparison_interval = 10s;
constexpr auto comparison_retry_interval = 2s;
constexpr auto quiet_failure_time = 20s;  // instances come and go

}  // namespace

RetentionKeeper::RetentionKeeper(Shards& shards, std::function<std::vector<RuleSet>()> read_rule_sets,
                                 std::stop_token stopping)
    : shards_(shards), read_rule_sets_(std::move(read_rule_sets)), warn_at_(environment_.now() + quiet_failure_time) {
  thread_->start({}, [this, ending = std::move(stopping)](const std::stop_token&) {
    return ending.stop_requested() ? environment_.now() + comparison_interval : round();
  });
}

Instant RetentionKeeper::round() {
  const Instant next = environment_.now() + expiry_look_interval;
  if (environment_.now() < next_comparison_ && !expiry_is_due()) return next;
  try {
    compare();
    next_comparison_ = environment_.now() + comparison_interval;
    warn_at_ = next_comparison_ + quiet_failure_time;
    return next;
  } catch (const std::exception& error) {
    if (environment_.now() >= warn_at_) {
      warn_at_ = never;
      spdlog::warn("no offsets expire until all partitions' retention rules can be compared: {}", error.what());
    }
    return next_comparison_ = environment_.now() + comparison_retry_interval;
  }
}

bool RetentionKeeper::expiry_is_due() const {
  bool due = false;
  ShardAccess(shards_).run_on_partitions(
      [&](StepContext&, PartitionGroups& state) { due |= state.expiry_due_since() != never; });
  return due;
}

void RetentionKeeper::compare() {
  const Instant began = environment_.now();
  if (std::ranges::none_of(shards_.all_partitions(), [&](int32_t one) { return shards_.serves(one); })) return;
  const std::vector<RuleSet> sets = read_rule_sets_();
  std::vector<RetentionRules> all;
  std::ranges::transform(sets, std::back_inserter(all), &RuleSet::rules);
  const RetentionRules agreed = RetentionRules::reconcile(all, shards_.settings());
  for (const RuleSet& set : sets) {
    size_t own = 0;
    for (const int32_t partition : set.partitions) {
      if (!shards_.serves(partition) || !shards_.log().leased(partition)) continue;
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
  const LogPartitions one{partition};
  ShardAccess(shards_, &one).run_on_partitions([&](StepContext& step, PartitionGroups& state) {
    unchanged = state.retention() == seen;
    if (!unchanged) return;
    if (seen != agreed) state.replace_retention(step, agreed);
    if (state.expiry_due_since() <= compared) state.expire_offsets(step);
  });
  return unchanged;
}

}  // namespace dogear::coordinator
