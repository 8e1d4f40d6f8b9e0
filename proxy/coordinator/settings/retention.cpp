// The operations on retention rules, of which every partition of the log has its own copy.
#include "proxy/coordinator/runtime/operation.h"

namespace dogear::coordinator {

using namespace groups;

RetentionSettings read_retention(const Job& job) {
  auto read = job.access->run_with_partition({}, [](StepContext& step, Group&, const PartitionGroups& state) {
    return RetentionSettings{state.retention(), RetentionRules().of({}, step.settings).time};
  });
  job.access->shards().wait_until_durable({read.until});
  return std::move(read.value);
}

std::vector<RuleSet> read_rule_sets(const Job& job) {
  std::vector<RuleSet> sets;
  auto partition = job.access->scope().begin();
  job.access->shards().wait_until_durable(job.access->run_on_partitions([&](StepContext&, PartitionGroups& state) {
    const auto same = std::ranges::find(sets, state.retention(), &RuleSet::rules);
    (same != sets.end() ? *same : sets.emplace_back(state.retention())).partitions.push_back(*partition++);
  }));
  return sets;
}

size_t set_retention(const Job& job, const std::string& pattern, std::optional<int64_t> time) {
  constexpr size_t longest_pattern = 1000;
  if (time && (pattern.size() > longest_pattern || pattern.contains('\0')))
    throw Refusal(Refusal::invalid, "a pattern has at most 1,000 bytes, none of them zero");
  size_t changed = 0;
  job.access->shards().wait_until_durable(job.access->run_on_partitions(
      [&](StepContext& step, PartitionGroups& state) { changed += state.set_retention(step, pattern, time); }));
  if (time && changed == 0) throw Refusal(Refusal::not_now, "there are 1,000 rules already, which is the limit");
  return changed;
}

}  // namespace dogear::coordinator
