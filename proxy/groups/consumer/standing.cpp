#include "proxy/groups/consumer/standing.h"

#include <algorithm>

namespace dogear::groups {
namespace {

using State = Standing::State;

bool still_owns(const std::optional<Partitions>& owned, const Holdings& holdings) {
  if (!owned) return true;
  return std::ranges::any_of(*owned, [&](const Partition& one) { return holdings.contains(one); });
}

// Takes out of `from` what `keep` refuses.
Holdings split_off(Holdings& from, const auto& keep) {
  Holdings taken;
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

std::vector<storage::StoredPartitions> stored(const Holdings& holdings) {
  std::vector<storage::StoredPartitions> topics;
  for (const auto& [one, epoch] : holdings) {
    if (topics.empty() || topics.back().topic != one.topic) topics.emplace_back(one.topic).epochs.emplace();
    topics.back().partitions.push_back(one.index);
    topics.back().epochs->push_back(epoch);
  }
  return topics;
}

Holdings restored(const std::vector<storage::StoredPartitions>& topics) {
  Holdings holdings;
  for (const auto& topic : topics) {
    if (!topic.epochs || topic.epochs->size() != topic.partitions.size()) {
      throw protocol::Malformed("a member's partitions lack their epochs");
    }
    for (size_t i = 0; i < topic.partitions.size(); ++i)
      holdings[{topic.topic, topic.partitions[i]}] = (*topic.epochs)[i];
  }
  return holdings;
}

}  // namespace

Standing advance(const Standing& standing, const Goal& goal, const std::optional<Partitions>& owned) {
  Standing next = standing;
  next.previous_epoch = standing.epoch;
  if (standing.state == State::revoking && still_owns(owned, standing.revoking)) {
    next.revoking.merge(split_off(next.assigned, goal.may_keep));
    return next.assigned == standing.assigned ? standing : next;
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
    if (standing.holds(one) || goal.is_free(one)) {
      next.assigned.try_emplace(one, goal.epoch);
    } else {
      next.state = State::waiting;
    }
  }
  const bool was_there = standing.state == State::stable && next.state == State::stable &&
                         next.epoch == standing.epoch && next.assigned == standing.assigned;
  return was_there ? standing : next;
}

Partitions partitions_of(const Holdings& holdings) {
  Partitions partitions;
  partitions.reserve(holdings.size());
  for (const auto& [one, epoch] : holdings) partitions.push_back(one);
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

storage::CurrentAssignmentRecord record_of(const Standing& standing) {
  return {standing.epoch, standing.previous_epoch, std::to_underlying(standing.state), stored(standing.assigned),
          stored(standing.revoking)};
}

Standing standing_of(const storage::CurrentAssignmentRecord& record) {
  if (record.state < 0 || record.state > std::to_underlying(State::waiting)) {
    throw protocol::Malformed("a member has a state that this release of dogear does not know");
  }
  return {record.epoch, record.previous_epoch, State{record.state}, restored(record.assigned),
          restored(record.revoking)};
}

}  // namespace dogear::groups
