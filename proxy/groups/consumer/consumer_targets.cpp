// The part of ConsumerGroup that gives members their targets, and takes them there.
#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "proxy/groups/consumer/assignors.h"
#include "proxy/groups/consumer/consumer_group.h"

namespace dogear::groups {
namespace {

// Numbers the topics for an assignor, in order of id.
class TopicNumbers {
 public:
  void add(const TopicShape& shape) { counts_[shape.id] = shape.partitions; }

  std::vector<int32_t> number_them() {
    std::vector<int32_t> counts;
    for (const auto& [id, count] : counts_) {
      ids_.push_back(id);
      counts.push_back(count);
    }
    return counts;
  }

  std::optional<uint32_t> of(const Uuid& id) const {
    const auto found = std::ranges::lower_bound(ids_, id);
    return found != ids_.end() && *found == id ? std::optional<uint32_t>{found - ids_.begin()} : std::nullopt;
  }
  const Uuid& id(uint32_t number) const { return ids_[number]; }

 private:
  std::map<Uuid, int32_t> counts_;
  std::vector<Uuid> ids_;
};

bool same_subscription(const ConsumerMember& one, const ConsumerMember& other) {
  return one.about.topics == other.about.topics && one.about.regex == other.about.regex;
}

AssignmentProblem make_problem(const std::vector<ConsumerMember*>& members, const Subscriptions& subscriptions,
                               TopicNumbers& numbers) {
  // Members nearly always subscribe alike, so a run of them is looked up once.
  std::map<size_t, std::vector<const TopicShape*>> runs;
  for (size_t i = 0; i < members.size(); ++i) {
    if (i > 0 && same_subscription(*members[i], *members[i - 1])) continue;
    for (const TopicShape* shape : runs[i] = subscriptions.shapes_of(members[i]->about)) numbers.add(*shape);
  }
  AssignmentProblem problem{numbers.number_them(), std::vector<AssignmentProblem::Member>(members.size())};
  for (size_t i = 0; i < members.size(); ++i) {
    AssignmentProblem::Member& member = problem.members[i];
    if (const auto run = runs.find(i); run != runs.end()) {
      for (const TopicShape* shape : run->second) member.topics.push_back(*numbers.of(shape->id));
    } else {
      member.topics = problem.members[i - 1].topics;
    }
    for (const Partition& one : members[i]->target) {
      if (const auto topic = numbers.of(one.topic)) member.current.push_back({*topic, one.index});
    }
  }
  return problem;
}

}  // namespace

void ConsumerGroup::assign_if_due(StepContext& step) {
  if (target_.epoch == epoch_) return;
  const auto interval = settings_.assignment_interval.value_or(step.settings.assignment_interval);
  const Timestamp last = target_.computed.value_or(Timestamp{});
  if (step.wall_clock >= last + interval || step.wall_clock < last) assign(step);
}

void ConsumerGroup::assign(StepContext& step) {
  // A static member keeps its place in the ranges when it restarts under a new id.
  std::vector<Member*> order;
  order.reserve(members_.size());
  for (const auto& [instance, id] : by_instance_) order.push_back(find(id));
  for (auto& [id, member] : members_) {
    if (!member.about.instance) order.push_back(&member);
  }

  std::erase_if(order, [&](Member* member) {
    if (member->drained && !member->target.empty()) write_target(step, *member, {});
    return member->drained;
  });

  TopicNumbers numbers;
  const AssignmentProblem problem = make_problem(order, subscriptions_, numbers);
  const std::string_view assignor = assignor_name(step.settings);
  const Assignment assignment = assignor == range_assignor ? assign_ranges(problem) : assign_uniformly(problem);
  for (size_t i = 0; i < order.size(); ++i) {
    Partitions target;
    target.reserve(assignment[i].size());
    for (const auto& one : assignment[i]) target.push_back({numbers.id(one.topic), one.index});
    if (target != order[i]->target) write_target(step, *order[i], std::move(target));
  }
  write_target_epoch(step, {epoch_, step.wall_clock});
  note(step, fmt::format("assigned epoch {} to {} members, by {}", epoch_, members_.size(), assignor));

  std::set<Uuid> held;
  for (const auto& [one, count] : owner_counts_) held.insert(one.topic);
  subscriptions_.forget_unused(step, [&](const Uuid& id) { return held.contains(id); });
}

CurrentAssignment ConsumerGroup::next_assignment(const Member& member, const std::optional<Partitions>& owned) const {
  // The target may be older than the member's subscription.
  const auto subscribed =
      held_ || member.must_revoke_all ? std::vector<const TopicShape*>{} : subscriptions_.shapes_of(member.about);
  Goal goal{.epoch = target_.epoch};
  goal.may_keep = [&](const Partition& one) {
    return std::ranges::binary_search(subscribed, one.topic, {}, &TopicShape::id) &&
           !std::ranges::binary_search(member.withheld, one);
  };
  goal.is_free = [&](const Partition& one) { return !owner_counts_.contains(one); };
  std::ranges::copy_if(member.target, std::back_inserter(goal.partitions), goal.may_keep);
  return advance(member.assignment, goal, owned);
}

void ConsumerGroup::reconcile(StepContext& step, Member& member, const std::optional<Partitions>& owned) {
  if (!held_ && epoch_ == target_.epoch && is_reconciled(member)) return;
  CurrentAssignment next = next_assignment(member, owned);
  // `must_revoke_all` is needed for one reply only. After that, the usual reconciliation gives the partitions back.
  if (std::exchange(member.must_revoke_all, false) && next.revoking.empty()) next = next_assignment(member, owned);
  if (next == member.assignment) return;
  const bool let_go =
      member.assignment.state == CurrentAssignment::State::revoking && next.state != CurrentAssignment::State::revoking;
  step.effects.events.push_back(
      {id_, "", let_go ? GroupEvent::Role::awaited : GroupEvent::Role::remark, member.participant()});

  write_assignment(step, member, std::move(next));
  const bool has_deadline = member.assignment.state == CurrentAssignment::State::revoking && !member.classic();
  member.revoke_deadline = has_deadline ? deadline_in(step, member.about.rebalance_timeout) : never;
}

bool ConsumerGroup::has_change_for(const Member& member) const {
  const CurrentAssignment& assignment = member.assignment;
  if (assignment.epoch != target_.epoch || assignment.state == CurrentAssignment::State::revoking) return true;
  const CurrentAssignment next = next_assignment(member, std::nullopt);
  // A rejoin stops an eager consumer, so it waits until all that it lacks is free.
  return next.state != CurrentAssignment::State::waiting &&
         (next.assigned != assignment.assigned || next.state != assignment.state);
}

void ConsumerGroup::replace_guessed_ids(StepContext& step, const MetadataSnapshot& snapshot) {
  std::map<Uuid, Uuid> real_ids;
  for (const auto& [name, shape] : snapshot.topics) {
    const TopicShape* known = subscriptions_.shape_of(name);
    if (shape && known != nullptr && known->guessed) real_ids[known->id] = shape->id;
  }
  if (real_ids.empty()) return;
  const auto renamed = [&](Partition one) {
    const auto real = real_ids.find(one.topic);
    return real != real_ids.end() ? Partition{real->second, one.index} : one;
  };
  for (auto& [id, member] : members_) {
    Partitions target = member.target;
    std::ranges::transform(target, target.begin(), renamed);
    std::ranges::sort(target);
    if (target != member.target) write_target(step, member, std::move(target));

    CurrentAssignment assignment{member.assignment.epoch, member.assignment.previous_epoch, member.assignment.state};
    for (const auto& [one, epoch] : member.assignment.assigned) assignment.assigned[renamed(one)] = epoch;
    for (const auto& [one, epoch] : member.assignment.revoking) assignment.revoking[renamed(one)] = epoch;
    if (assignment != member.assignment) write_assignment(step, member, std::move(assignment));
  }
}

}  // namespace dogear::groups
