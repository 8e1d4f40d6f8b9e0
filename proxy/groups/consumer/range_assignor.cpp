#include <cstddef>

#include "proxy/groups/consumer/assignors.h"

namespace dogear::groups {

Assignment assign_ranges(const AssignmentProblem& problem) {
  struct Topic {
    int32_t partitions_left = 0;
    int32_t subscribers_left = 0;
  };
  std::vector<Topic> topics;
  topics.reserve(problem.partition_counts.size());
  for (const int32_t count : problem.partition_counts) topics.push_back({.partitions_left = count});
  for (const auto& member : problem.members)
    for (const uint32_t topic : member.topics) ++topics[topic].subscribers_left;

  Assignment assignment(problem.members.size());
  for (size_t member = 0; member < assignment.size(); ++member) {
    for (const uint32_t topic : problem.members[member].topics) {
      auto& [partitions_left, subscribers_left] = topics[topic];
      if (partitions_left == 0) continue;
      // Rounding up gives the longer ranges to the first members.
      const int32_t length = (partitions_left - 1) / subscribers_left + 1;
      const int32_t first = problem.partition_counts[topic] - partitions_left;
      for (int32_t index = first; index < first + length; ++index) assignment[member].push_back({topic, index});
      partitions_left -= length;
      --subscribers_left;
    }
  }
  return assignment;
}

}  // namespace dogear::groups
