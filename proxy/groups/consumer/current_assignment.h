// One member's way towards its target: first it gives up what is no longer its own, and only then does it move to the
// target's epoch and receive partitions, each once its last owner has let go.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "protocol/messages/consumer_group.h"
#include "storage/records/consumer_group_records.h"

namespace dogear::groups {

struct Partition {
  Uuid topic;
  int32_t index = 0;

  friend auto operator<=>(const Partition&, const Partition&) = default;

  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Partition& one) {
    return Hash::combine(std::move(hash), one.topic, one.index);
  }
};

using Partitions = std::vector<Partition>;             // in order
using PartitionEpochs = std::map<Partition, int32_t>;  // with the epoch in which each was assigned

struct CurrentAssignment {
  enum class State : int8_t {
    stable = 0,
    revoking = 1,  // the member has yet to say that it has given up `revoking`
    waiting = 2,   // another member still holds part of its target
  };

  int32_t epoch = 0;
  int32_t previous_epoch = -1;
  State state = State::stable;
  PartitionEpochs assigned;
  PartitionEpochs revoking;

  bool holds(const Partition& one) const { return assigned.contains(one) || revoking.contains(one); }
  friend bool operator==(const CurrentAssignment&, const CurrentAssignment&) = default;
};

struct Goal {
  int32_t epoch = 0;
  Partitions partitions;
  std::function<bool(const Partition&)> may_keep;  // even while it is revoking others
  std::function<bool(const Partition&)> is_free;
};

// `owned` is what the member says it has. Null means "as before".
CurrentAssignment advance(const CurrentAssignment& assignment, const Goal& goal,
                          const std::optional<Partitions>& owned);

// Between this form and those of messages and records.
Partitions partitions_of(const PartitionEpochs& epochs);
Partitions partitions_of(const std::vector<protocol::TopicPartitions>& topics);
Partitions partitions_of(const storage::TargetAssignmentRecord& record);
std::vector<protocol::TopicPartitions> by_topic(const Partitions& partitions);
storage::TargetAssignmentRecord record_of(const Partitions& target);
storage::CurrentAssignmentRecord record_of(const CurrentAssignment& assignment);
CurrentAssignment assignment_of(const storage::CurrentAssignmentRecord& record);  // throws protocol::Malformed

}  // namespace dogear::groups
