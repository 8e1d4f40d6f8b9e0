// What an operator can do to single partitions and members of a running group. The group exists, and
// `obstacle_to_orders` has found none.
#pragma once

#include "proxy/groups/common/steering_report.h"
#include "proxy/groups/steering/members.h"

namespace dogear::groups {

// Empty if there is none.
std::string_view obstacle_to_orders(const StepContext& step, const Group& group);

// Each returns false if nothing changes. Pausing a whole topic also covers partitions that are added later, so resuming
// only part of it needs its size.
bool pause_partitions(StepContext& step, Group& group, const TopicChoice& topics);
bool resume_partitions(StepContext& step, Group& group, const TopicChoice& topics,
                       const std::map<std::string, int32_t>& sizes);

// What one more drain would leave unread, in words. Empty if nothing.
std::string why_drain_is_harmful(const Group& group, const Drain& drain);

constexpr size_t max_drains = 1000;
// One rebalance follows, in which the group's own assignor shares the partitions among those that are not drained.
void set_drains(StepContext& step, Group& group, std::vector<Drain> drains, std::string whom);

// The members that may be reading any of these partitions.
std::vector<storage::Participant> owners_of(const Group& group, const PartitionSet& partitions);

// How long an owner has to give up a partition before it is removed from the group.
enum class RevokeTimeout { rebalance_timeout, a_few_seconds };
// Takes the partitions from their owners, who get them back once they have let go, and so fetch the offsets anew. Until
// then the owners' commits for them do not count.
void take_back(StepContext& step, Group& group, const PartitionSet& partitions, RevokeTimeout timeout);

}  // namespace dogear::groups
