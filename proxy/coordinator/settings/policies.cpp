// The operations on policies, of which every partition of the log has its own copy.
#include "proxy/coordinator/runtime/operation.h"

namespace dogear::coordinator {

using namespace groups;

PolicySettings read_policies(const Job& job) {
  auto read = job.access->run_with_partition({}, [](StepContext& step, Group&, const PartitionGroups& state) {
    return PolicySettings{state.policies(), Policies().retention_of({}, step.settings).time};
  });
  job.access->shards().wait_until_durable({read.until});
  return std::move(read.value);
}

std::vector<PolicySet> read_policy_sets(const Job& job) {
  std::vector<PolicySet> sets;
  auto partition = job.access->scope().begin();
  job.access->run_on_partitions_durably([&](StepContext&, PartitionGroups& state) {
    const auto same = std::ranges::find(sets, state.policies(), &PolicySet::policies);
    (same != sets.end() ? *same : sets.emplace_back(state.policies())).partitions.push_back(*partition++);
  });
  return sets;
}

size_t change_policy(const Job& job, const PolicyChange& change) {
  constexpr size_t longest_pattern = 1000;
  const bool sets = change.kind == PolicyChange::Kind::set;
  if (sets && (change.policy.pattern.size() > longest_pattern || change.policy.pattern.contains('\0')))
    throw Refusal(Refusal::invalid, "a pattern has at most 1,000 bytes, none of them zero");
  if (change.policy.calm_ms && job.access->shards().log().common_level() < storage::steering_level)
    throw Refusal(Refusal::not_now, std::string(older_instance));
  size_t changed = 0;
  job.access->run_on_partitions_durably(
      [&](StepContext& step, PartitionGroups& state) { changed += state.change_policy(step, change); });
  if (sets && changed == 0) throw Refusal(Refusal::not_now, "there are 1,000 policies already, which is the limit");
  return changed;
}

}  // namespace dogear::coordinator
