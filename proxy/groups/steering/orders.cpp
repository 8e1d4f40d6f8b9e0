#include "proxy/groups/steering/orders.h"

#include <fmt/format.h>

#include "proxy/groups/steering/upkeep.h"

namespace dogear::groups {
namespace {

TopicChoice paused_in(const Group& group) {
  TopicChoice paused;
  if (!group.steering) return paused;
  for (const auto& [name, partitions] : group.steering->orders().paused)
    paused[name] = {partitions.begin(), partitions.end()};
  return paused;
}

std::vector<protocol::NamedPartitions> as_list(const TopicChoice& topics) {
  std::vector<protocol::NamedPartitions> list;
  list.reserve(topics.size());
  for (const auto& [name, partitions] : topics) list.push_back({name, {partitions.begin(), partitions.end()}});
  return list;
}

bool set_paused_partitions(StepContext& step, Group& group, const TopicChoice& paused, std::string_view verb,
                           const TopicChoice& chosen) {
  if (paused == paused_in(group)) return false;
  group.steer().set_orders(step, {as_list(paused), group.steer().orders().drains});
  follow_orders(step, group);
  std::string what = PartitionSet(as_list(chosen)).text();
  for (const auto& [name, partitions] : chosen) {
    if (partitions.empty()) what += (what.empty() ? "" : " ") + protocol::quoted_start(name);
  }
  note_change(step, group, fmt::format("{} {} {:.1000}", operator_in(step), verb, what));
  return true;
}

}  // namespace

std::string_view obstacle_to_orders(const StepContext& step, const Group& group) {
  if (const std::string_view obstacle = obstacle_to_steering(group); !obstacle.empty()) return obstacle;
  if (step.record_level < storage::steering_level) return older_instance;
  const auto is_readable = [&](const auto& one) { return held_by(group, one.first).has_value(); };
  if (group.classic() != nullptr && !std::ranges::all_of(group.classic()->members(), is_readable))
    return "its members' assignments cannot be read";
  return {};
}

bool pause_partitions(StepContext& step, Group& group, const TopicChoice& topics) {
  TopicChoice paused = paused_in(group);
  for (const auto& [name, partitions] : topics) {
    const auto [known, is_new] = paused.try_emplace(name, partitions);
    if (partitions.empty()) known->second.clear();
    if (!known->second.empty()) known->second.insert(partitions.begin(), partitions.end());
  }
  return set_paused_partitions(step, group, paused, "paused", topics);
}

bool resume_partitions(StepContext& step, Group& group, const TopicChoice& topics,
                       const std::map<std::string, int32_t>& sizes) {
  TopicChoice paused = paused_in(group);
  for (const auto& [name, partitions] : topics) {
    const auto known = paused.find(name);
    if (known == paused.end()) continue;
    if (known->second.empty() && !partitions.empty()) {
      for (int32_t index = 0; index < sizes.at(name); ++index) known->second.insert(index);
    }
    for (const int32_t index : partitions) known->second.erase(index);
    if (partitions.empty() || known->second.empty()) paused.erase(known);
  }
  return set_paused_partitions(step, group, paused, "resumed", topics);
}

void set_drains(StepContext& step, Group& group, std::vector<Drain> drains, std::string_view reason) {
  const auto drained_members = [&] {
    std::vector<bool> drained;
    for (const MemberAssignment& one : group.membership->assignments())
      drained.push_back(find_drain(group, one.member, one.instance) != nullptr);
    return drained;
  };
  const std::vector<bool> before = drained_members();
  group.steer().set_orders(step, {group.steer().orders().paused, std::move(drains)});
  follow_orders(step, group);
  drained_members() != before ? rebalance_for_certain(step, group, reason)
                              : note_change(step, group, std::string(reason));
}

std::vector<storage::Participant> owners_of(const Group& group, const PartitionSet& partitions) {
  std::vector<storage::Participant> owners;
  for (MemberAssignment& one : group.membership->assignments()) {
    if (!held_by(group, one.member.id)->within(partitions).empty()) owners.push_back(std::move(one.member));
  }
  return owners;
}

void take_back(StepContext& step, Group& group, const PartitionSet& partitions, Patience patience) {
  SteeringState& state = group.steer();
  for (const storage::Participant& owner : owners_of(group, partitions)) {
    state.set_releasing(step, owner, held_by(group, owner.id)->within(partitions).with(state.releasing(owner.id)));
    if (patience == Patience::a_few_seconds) state.asked[owner.id].hurried = true;
  }
  follow_orders(step, group);
}

}  // namespace dogear::groups
