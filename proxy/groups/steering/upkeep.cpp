#include "proxy/groups/steering/upkeep.h"

#include "proxy/groups/common/embedded.h"
#include "proxy/groups/steering/classic_steering.h"
#include "proxy/groups/steering/consumer_steering.h"

namespace dogear::groups {

using namespace std::chrono_literals;

void follow_orders(StepContext& step, Group& group) {
  if (!group.steering || !group.membership) return;
  if (group.classic() != nullptr) {
    ClassicSteering(step, group).follow_orders();
  } else {
    ConsumerSteering(step, group).follow_orders();
  }
}

void restart_steering_timers(const StepContext& step, Group& group) {
  if (!group.steering) return;
  restart_grace(step, group);
  for (auto& [id, asked] : group.steering->asked) asked.since = never;
}

bool follow_change_of_protocol(StepContext& step, Group& group) {
  if (!group.steering) return false;
  const bool had_any =
      group.steering->has_orders() || !group.steering->seats().empty() || !group.steering->releasing().empty();
  group.steering->erase_seats(step);
  group.steering->watched_generation.reset();
  group.steering->asked.clear();
  follow_orders(step, group);
  return had_any;
}

void tidy_steering(StepContext& step, Group& group) {
  if (!group.steering || !group.membership) return;
  SteeringState& state = *group.steering;
  state.forget_old_seeks(step);
  std::erase_if(state.asked, [&](const auto& one) { return !group.membership->has(one.first); });
  for (auto next = state.releasing().begin(); next != state.releasing().end();) {
    const storage::Participant member = (next++)->second.member;
    if (!group.membership->has(member.id)) state.set_releasing(step, member, {});
  }
}

void rebalance_durably(StepContext& step, Group& group, std::string_view reason) {
  if (ConsumerGroup* consumers = group.consumers()) return consumers->advance_epoch(step, reason);
  storage::ControlRecord control = group.control;
  control.resuming = true;
  group.write_control(step, control);
  group.classic()->ask_to_rejoin(step, reason);
}

SteeringReport report_steering(const StepContext& step, const Group& group) {
  SteeringReport report{std::string(obstacle_to_steering(group))};
  if (!group.steering) return report;
  const SteeringState& state = *group.steering;
  report.orders = state.orders();
  for (const auto& [deadline, key] : state.seats_that_are(Seat::State::empty)) {
    const Seat& seat = *state.find_seat(key);
    report.empty_seats.push_back(
        {seat.client_id, assigned_or_empty(seat.assignment).named(),
         std::chrono::ceil<std::chrono::milliseconds>(std::max(deadline, step.now) - step.now)});
  }
  for (const MemberAssignment& one : group.membership->assignments()) {
    const Drain* drain = find_drain(group, one.member, one.instance);
    SteeringReport::Member member{drain != nullptr ? std::optional{*drain} : std::nullopt,
                                  awaits_seat(group, seat_key(one.member.id, one.instance)),
                                  state.releasing(one.member.id).named()};
    if (member.drained || member.waiting || !member.releasing.empty())
      report.members[one.member.id] = std::move(member);
  }
  return report;
}

SteeringCounts count_steering(const Group& group) {
  SteeringCounts counts{
      .rebalances = group.timeline.rebalances(),
      .steered = group.steering || group.grace > 0ms || group.guard_rails.foreign_commits != storage::Policy::off};
  if (!group.steering) return counts;
  const SteeringState& state = *group.steering;
  const auto is_drained = [](const auto& one) { return one.second.drained; };
  counts.avoided = state.avoided_rebalances;
  counts.ignored_commits = state.ignored_commits;
  counts.foreign_commits = state.foreign_commits;
  counts.empty_seats = state.seats_that_are(Seat::State::empty).size();
  counts.waiting_members = state.seats_that_are(Seat::State::awaited).size();
  counts.drained_members = group.classic() != nullptr ? std::ranges::count_if(group.classic()->members(), is_drained)
                                                      : std::ranges::count_if(group.consumers()->members(), is_drained);
  counts.has_inherited_seats = !state.seats_that_are(Seat::State::inherited).empty();
  return counts;
}

}  // namespace dogear::groups
