#include "proxy/coordinator/settings/policy_keeper.h"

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

PolicyKeeper::PolicyKeeper(Shards& shards, std::function<std::vector<PolicySet>()> read_policy_sets,
                           std::stop_token stopping)
    : shards_(shards),
      read_policy_sets_(std::move(read_policy_sets)),
      warn_at_(environment_.now() + quiet_failure_time) {
  thread_->start({}, [this, ending = std::move(stopping)](const std::stop_token&) {
    return ending.stop_requested() ? environment_.now() + comparison_interval : round();
  });
}

Instant PolicyKeeper::round() {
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
      spdlog::warn("no offsets expire until all partitions' policies can be compared: {}", error.what());
    }
    return next_comparison_ = environment_.now() + comparison_retry_interval;
  }
}

bool PolicyKeeper::expiry_is_due() const {
  bool due = false;
  ShardAccess(shards_).run_on_partitions(
      [&](StepContext&, PartitionGroups& state) { due |= state.expiry_due_since() != never; });
  return due;
}

void PolicyKeeper::compare() {
  const Instant began = environment_.now();
  if (std::ranges::none_of(shards_.all_partitions(), [&](int32_t one) { return shards_.serves(one); })) return;
  const std::vector<PolicySet> sets = read_policy_sets_();
  std::vector<Policies> all;
  std::ranges::transform(sets, std::back_inserter(all), &PolicySet::policies);
  const Policies agreed = Policies::reconcile(all, shards_.settings());
  for (const PolicySet& set : sets) {
    size_t own = 0;
    for (const int32_t partition : set.partitions) {
      if (!shards_.serves(partition) || !shards_.log().leased(partition)) continue;
      own += repair(partition, set.policies, agreed, began) ? 1 : 0;
    }
    if (own > 0 && set.policies.all() != agreed.all())
      spdlog::warn(
          "reconciled the retention rules and other policies, which differed in {} partitions of the log; "
          "check them with 'dogear policy list'",
          own);
  }
}

// False if an operator has changed the partition's policies since they were seen, which calls for another comparison.
bool PolicyKeeper::repair(int32_t partition, const Policies& seen, const Policies& agreed, Instant compared) const {
  bool unchanged = false;
  const LogPartitions one{partition};
  ShardAccess(shards_, &one).run_on_partitions([&](StepContext& step, PartitionGroups& state) {
    unchanged = state.policies() == seen;
    if (!unchanged) return;
    if (seen != agreed) state.replace_policies(step, agreed);
    if (state.expiry_due_since() <= compared) state.expire_offsets(step);
  });
  return unchanged;
}

}  // namespace dogear::coordinator
