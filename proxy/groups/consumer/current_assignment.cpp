#include "proxy/groups/consumer/current_assignment.h"

#include <algorithm>

namespace dogear::groups {
namespace {

using State = CurrentAssignment::State;

bool still_owns(const std::optional<Partitions>& owned, const PartitionEpochs& epochs) {
  if (!owned) return true;
  return std::ranges::any_of(*owned, [&](const Partition& one) { return epochs.contains(one); });
}

// Takes out of `from` what `keep` refuses.
PartitionEpochs split_off(PartitionEpochs& from, const auto& keep) {
  PartitionEpochs taken;
  for (auto next = from.begin(); next != from.end();) {
    const auto one = next++;
    if (!keep(one->first)) taken.insert(taken.end(), from.extract(one));
  }
  return taken;
}

Partitions flatten(const auto& topics) {
  Partitions partitions;
  for (const auto& topic : topics) {
    for (const int32_t index : topic.partitions) partitions.push_back({topic.topic, index});
  }
  std::ranges::sort(partitions);
  return partitions;
}

std::vector<storage::StoredPartitions> stored(const PartitionEpochs& epochs) {
  std::vector<storage::StoredPartitions> topics;
  for (const auto& [one, epoch] : epochs) {
    if (topics.empty() || topics.back().topic != one.topic) topics.emplace_back(one.topic).epochs.emplace();
    topics.back().partitions.push_back(one.index);
    topics.back().epochs->push_back(epoch);
  }
  return topics;
}

PartitionEpochs restored(const std::vector<storage::StoredPartitions>& topics) {
  PartitionEpochs epochs;
  for (const auto& topic : topics) {
    if (!topic.epochs || topic.epochs->size() != topic.partitions.size()) {
      throw protocol::Malformed("a member's partitions lack their epochs");
    }
    for (size_t i = 0; i < topic.partitions.size(); ++i)
      epochs[{topic.topic, topic.partitions[i]}] = (*topic.epochs)[i];
  }
  return epochs;
}

}  // namespace

CurrentAssignment advance(const CurrentAssignment& assignment, const Goal& goal,
                          const std::optional<Partitions>& owned) {
  CurrentAssignment next = assignment;
  next.previous_epoch = assignment.epoch;
  if (assignment.state == State::revoking && still_owns(owned, assignment.revoking)) {
    next.revoking.merge(split_off(next.assigned, goal.may_keep));
    return next.assigned == assignment.assigned ? assignment : next;
  }

  next.revoking =
      split_off(next.assigned, [&](const Partition& one) { return std::ranges::binary_search(goal.partitions, one); });
  if (!next.revoking.empty() && still_owns(owned, next.revoking)) {
    next.state = State::revoking;
    return next;
  }

  next.revoking.clear();
  next.epoch = goal.epoch;
  next.state = State::stable;
  for (const Partition& one : goal.partitions) {
    if (assignment.holds(one) || goal.is_free(one)) {
      next.assigned.try_emplace(one, goal.epoch);
    } else {
      next.state = State::waiting;
    }
  }
  const bool was_there = assignment.state == State::stable && next.state == State::stable &&
                         next.epoch == assignment.epoch && next.assigned == assignment.assigned;
  return was_there ? assignment : next;
}

Partitions partitions_of(const PartitionEpochs& epochs) {
  Partitions partitions;
  partitions.reserve(epochs.size());
  for (const auto& [one, epoch] : epochs) partitions.push_back(one);
  return partitions;
}

Partitions partitions_of(const std::vector<protocol::TopicPartitions>& topics) { return flatten(topics); }

Partitions partitions_of(const storage::TargetAssignmentRecord& record) { return flatten(record.topics); }

std::vector<protocol::TopicPartitions> by_topic(const Partitions& partitions) {
  std::vector<protocol::TopicPartitions> topics;
  for (const Partition& one : partitions) {
    if (topics.empty() || topics.back().topic != one.topic) topics.push_back({one.topic});
    topics.back().partitions.push_back(one.index);
  }
  return topics;
}

storage::TargetAssignmentRecord record_of(const Partitions& target) {
  storage::TargetAssignmentRecord record;
  for (auto& topic : by_topic(target)) record.topics.push_back({topic.topic, std::move(topic.partitions)});
  return record;
}

storage::CurrentAssignmentRecord record_of(const CurrentAssignment& assignment) {
  return {assignment.epoch, assignment.previous_epoch, std::to_underlying(assignment.state),
          stored(assignment.assigned), stored(assignment.revoking)};
}

CurrentAssignment assignment_of(const storage::CurrentAssignmentRecord& record) {
  if (record.state < 0 || record.state > std::to_underlying(State::waiting)) {
    throw protocol::Malformed("a member has a state that this release of dogear does not know");
  }
  return {record.epoch, record.previous_epoch, State{record.state}, restored(record.assigned),
          restored(record.revoking)};
}

}  // namespace dogear::groups
