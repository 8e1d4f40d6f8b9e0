#include "proxy/groups/steering/orders.h"

#include <fmt/format.h>

#include "proxy/groups/common/embedded.h"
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

bool set_paused_partitions(StepContext& step, Group& group, const TopicChoice& paused, History::Kind kind,
                           const TopicChoice& chosen) {
  if (paused == paused_in(group)) return false;
  group.steer().set_orders(step, {as_list(paused), group.steer().orders().drains});
  follow_orders(step, group);
  std::string what = PartitionSet(as_list(chosen)).text();
  for (const auto& [name, partitions] : chosen) {
    if (partitions.empty()) what += (what.empty() ? "" : " ") + protocol::quoted_start(name);
  }
  what = fmt::format("{:.1000}", what);
  note_change(step, group, fmt::format("{} {}d {}", operator_in(step), name_of(kind), what));
  add_order_to_history(step, group, kind, std::move(what));
  return true;
}

std::set<std::string> topics_of(const Group& group, const MemberId& id) {
  if (const ConsumerGroup* consumers = group.consumers()) {
    std::set<std::string> names;
    for (const TopicShape* shape : consumers->subscriptions().shapes_of(consumers->find(id)->about))
      names.insert(*consumers->subscriptions().name_of(shape->id));
    return names;
  }
  const ClassicGroup& classic = *group.classic();
  const auto read =
      read_embedded<protocol::SubscribedTopics>(subscription_in(classic, classic.members().find(id)->protocols()));
  return read ? std::set(read->topics.begin(), read->topics.end()) : std::set<std::string>{};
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
  return set_paused_partitions(step, group, paused, History::Kind::pause, topics);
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
  return set_paused_partitions(step, group, paused, History::Kind::resume, topics);
}

std::string why_drain_is_harmful(const Group& group, const Drain& drain) {
  const bool fits_all = drain.by() != Drain::By::member && drain.value.find_first_not_of('*') == std::string::npos;
  if (fits_all && !drain.value.empty()) return "that would drain every member, and nothing would be read";
  std::set<std::string> losing;
  std::set<std::string> kept;
  bool anybody_goes = false;
  bool anybody_stays = false;
  for (const MemberAssignment& one : group.membership->assignments()) {
    if (find_drain(group, one.member, one.instance) != nullptr) continue;
    const bool goes = matches(drain, one.member, one.instance);
    (goes ? anybody_goes : anybody_stays) = true;
    (goes ? losing : kept).merge(topics_of(group, one.member.id));
  }
  if (anybody_goes && !anybody_stays) return "that would drain every member, and nothing would be read";
  const auto lost = std::ranges::find_if(losing, [&](const std::string& topic) { return !kept.contains(topic); });
  return lost == losing.end()
             ? ""
             : fmt::format("that would drain every member that reads topic {}", protocol::quoted_start(*lost));
}

void set_drains(StepContext& step, Group& group, std::vector<Drain> drains, std::string whom) {
  const History::Kind kind =
      drains.size() > group.steer().orders().drains.size() ? History::Kind::drain : History::Kind::undrain;
  const std::string reason = fmt::format("{} {}ed {}", operator_in(step), name_of(kind), whom);
  add_order_to_history(step, group, kind, std::move(whom));
  const auto drained_members = [&] {
    std::vector<bool> drained;
    for (const MemberAssignment& one : group.membership->assignments())
      drained.push_back(find_drain(group, one.member, one.instance) != nullptr);
    return drained;
  };
  const std::vector<bool> before = drained_members();
  group.steer().set_orders(step, {group.steer().orders().paused, std::move(drains)});
  follow_orders(step, group);
  if (drained_members() != before) {
    rebalance_durably(step, group, reason);
  } else {
    note_change(step, group, reason);
  }
}

std::vector<storage::Participant> owners_of(const Group& group, const PartitionSet& partitions) {
  std::vector<storage::Participant> owners;
  for (MemberAssignment& one : group.membership->assignments()) {
    if (!held_by(group, one.member.id)->within(partitions).empty()) owners.push_back(std::move(one.member));
  }
  return owners;
}

void take_back(StepContext& step, Group& group, const PartitionSet& partitions, RevokeTimeout timeout) {
  SteeringState& state = group.steer();
  for (const storage::Participant& owner : owners_of(group, partitions)) {
    state.set_releasing(step, owner, held_by(group, owner.id)->within(partitions).with(state.releasing(owner.id)));
    if (timeout == RevokeTimeout::a_few_seconds) state.hurry(step, owner.id);
  }
  follow_orders(step, group);
}

}  // namespace dogear::groups
