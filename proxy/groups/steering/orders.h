// What an operator can do to single partitions and members of a running group. The group exists, and
// `obstacle_to_orders` has found none.
#pragma once

#include "proxy/groups/common/steering_report.h"
#include "proxy/groups/steering/members.h"

namespace dogear::groups {

// Empty if there is none.
std::string_view obstacle_to_orders(const StepContext& step, const Group& group);

// Each is false if that changes nothing. A topic that is paused as a whole is so with the partitions that it will have,
// and to resume part of it takes its size.
bool pause_partitions(StepContext& step, Group& group, const TopicChoice& topics);
bool resume_partitions(StepContext& step, Group& group, const TopicChoice& topics,
                       const std::map<std::string, int32_t>& sizes);

// What one more drain would leave unread, in words. Empty if nothing.
std::string harm_of(const Group& group, const Drain& drain);

// One rebalance follows, in which the group's own assignor shares the partitions among those that are not drained.
constexpr size_t max_drains = 1000;
void set_drains(StepContext& step, Group& group, std::vector<Drain> drains, std::string whom);

// The members that may be reading any of these partitions.
std::vector<storage::Participant> owners_of(const Group& group, const PartitionSet& partitions);

// Takes them from their owners, who get them back once they have let go, and so fetch the offsets anew. Until then the
// owners' commits for them do not count.
enum class Patience { rebalance_timeout, a_few_seconds };
void take_back(StepContext& step, Group& group, const PartitionSet& partitions, Patience patience);

}  // namespace dogear::groups
