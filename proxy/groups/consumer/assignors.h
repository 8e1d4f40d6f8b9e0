// The assignors of the consumer protocol. Both are deterministic, and give every partition of a topic that has a
// subscriber to exactly one of its subscribers.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace dogear::groups {

// Topics and members are known by their place in the two lists.
struct AssignmentProblem {
  struct Partition {
    uint32_t topic = 0;
    int32_t index = 0;

    friend auto operator<=>(const Partition&, const Partition&) = default;
  };
  using Partitions = std::vector<Partition>;  // in order

  struct Member {
    std::vector<uint32_t> topics;  // in order
    Partitions current;            // may name partitions that are gone, not subscribed, or another member's too
  };

  std::vector<int32_t> partition_counts;
  std::vector<Member> members;
};

// The partitions of each member.
using Assignment = std::vector<AssignmentProblem::Partitions>;

// As even as the subscriptions allow, moving no more partitions than that takes.
Assignment assign_uniformly(const AssignmentProblem& problem);

// Each topic in consecutive ranges, in the members' order, so that topics of equal size are co-partitioned.
Assignment assign_ranges(const AssignmentProblem& problem);

}  // namespace dogear::groups
