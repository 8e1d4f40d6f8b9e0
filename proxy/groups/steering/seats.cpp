#include "proxy/groups/steering/seats.h"

#include <fmt/core.h>

#include "proxy/groups/common/embedded.h"

namespace dogear::groups {

using namespace std::chrono_literals;
using SeatState = Seat::State;

namespace {

bool is_between_rebalances(const Group& group) {
  if (const ConsumerGroup* consumers = group.consumers()) return consumers->epoch() == consumers->target_epoch();
  return group.classic()->state() == ClassicGroup::State::stable || group.membership->empty();
}

bool may_keep_seats(const Group& group) {
  if (group.grace == 0ms || group.withholds_partitions() || !obstacle_to_steering(group).empty()) return false;
  return group.consumers() != nullptr ? group.consumers()->classic_members() == 0 : !group.control.resuming;
}

bool subscribe_alike(const auto& one, const auto& other) {
  return one.topics == other.topics && one.regex == other.regex;
}

// An empty seat without partitions is stored without an assignment.
bool has_partitions(const Seat& empty) { return !empty.assignment.data.empty(); }

// Of the seats in that state with the same subscription, the one whose grace time ends first. Empty seats with
// partitions come before those without.
const SeatKey* first_seat_for(const SteeringState& state, SeatState wanted, const auto& subscriber) {
  const SeatKey* bare = nullptr;
  for (const auto& [deadline, key] : state.seats_that_are(wanted)) {
    const Seat& seat = *state.find_seat(key);
    if (!subscribe_alike(seat, subscriber)) continue;
    if (wanted != SeatState::empty || has_partitions(seat)) return &key;
    if (bare == nullptr) bare = &key;
  }
  return bare;
}

const SeatKey* seat_for_standby(const Group& group, const Occupant& standby) {
  if (standby.drained || !may_keep_seats(group) || !is_between_rebalances(group)) return nullptr;
  const SeatKey* key = first_seat_for(*group.steering, SeatState::empty, standby);
  return key != nullptr && has_partitions(*group.steering->find_seat(*key)) ? key : nullptr;
}

// A cheap fingerprint of a share's offsets, to tell whether its holder has made progress.
int64_t sum_of_offsets(const Group& group, const Bytes& share) {
  uint64_t sum = 0;
  for (const PartitionSet all = assigned_or_empty(share); const auto& [topic, indexes] : all.topics()) {
    const std::span<const Offset> offsets = group.offsets.of(topic);
    for (const int32_t index : indexes) {
      if (const Offset* offset = OffsetTable::find(offsets, index)) sum += static_cast<uint64_t>(offset->offset) + 1;
    }
  }
  return static_cast<int64_t>(sum);
}

bool has_made_progress(const Group& group, const Seat& seat) {
  return sum_of_offsets(group, seat.assignment) != seat.offsets_sum;
}

Seat seat_of(const Group& group, const Occupant& occupant, SeatState state, Bytes share, Instant deadline) {
  return {{group.membership->epoch(), std::to_underlying(state), occupant.member.client_id, occupant.topics,
           occupant.regex, std::move(share)},
          deadline};
}

// Moves the empty seat to `taker`, and returns its share. `taker_deadline` is until when the taker would have waited.
Bytes inherit(StepContext& step, Group& group, const SeatKey& empty, const SeatKey& taker,
              const storage::Participant& member, Instant taker_deadline) {
  SteeringState& state = *group.steering;
  Seat seat = *state.find_seat(empty);
  state.erase_seat(step, SeatKey(empty));  // a copy, since the key may be the seat's own
  note_change(step, group,
              fmt::format("member {} took the seat that client {} had left, without a rebalance",
                          protocol::quoted_start(member.id.text), protocol::quoted_start(seat.client_id)),
              member);
  seat.state_number = std::to_underlying(SeatState::inherited);
  if (!has_partitions(seat)) seat.assignment = assignment_with({});
  seat.client_id = member.client_id;
  seat.offsets_sum = sum_of_offsets(group, seat.assignment);
  seat.since = step.now;
  state.set_seat(step, taker, seat);

  // Whoever asks first gets the seat, so one that has waited longer gets the taker's time instead.
  const SeatKey* passed_over = first_seat_for(state, SeatState::awaited, seat);
  if (passed_over != nullptr && state.find_seat(*passed_over)->deadline < taker_deadline)
    state.set_deadline(SeatKey(*passed_over), taker_deadline);
  return std::move(seat.assignment);
}

}  // namespace

bool is_calm(const StepContext& step, const Group& group) {
  return may_keep_seats(group) && step.record_level >= storage::steering_level && is_between_rebalances(group);
}

std::optional<Bytes> seat_newcomer(StepContext& step, Group& group, const Occupant& newcomer,
                                   const std::function<bool()>& has_peer) {
  SteeringState& state = group.steer();
  drop_old_seats(step, group);
  const Seat* own = state.find_seat(newcomer.key);  // which it has left, under the same name
  if (own != nullptr && (own->state() != SeatState::empty || !subscribe_alike(*own, newcomer) || newcomer.drained))
    return std::nullopt;

  Bytes share = assignment_with({});
  const std::string name = protocol::quoted_start(newcomer.member.id.text);
  if (newcomer.drained) {
    if (group.membership->size() == 1) return std::nullopt;
    note_change(step, group, fmt::format("member {} joined, and is drained", name), newcomer.member);
  } else if (const SeatKey* empty =
                 own != nullptr ? &newcomer.key : first_seat_for(state, SeatState::empty, newcomer)) {
    share = inherit(step, group, *empty, newcomer.key, newcomer.member, step.now + group.grace);
  } else {
    // Seats that it cannot take would stay unread while it waits.
    if (!state.seats_that_are(SeatState::empty).empty() || !has_peer()) return std::nullopt;
    state.set_seat(step, newcomer.key, seat_of(group, newcomer, SeatState::awaited, share, step.now + group.grace));
    note_change(step, group, fmt::format("member {} joined, and waits for a seat", name), newcomer.member);
  }
  ++state.avoided_rebalances;
  return share;
}

bool vacate_seat(StepContext& step, Group& group, const Occupant& leaver, Bytes share) {
  SteeringState& state = group.steer();
  drop_old_seats(step, group);
  const Seat* own = state.find_seat(leaver.key);
  if (awaits_seat(group, leaver.key)) {
    state.erase_seat(step, leaver.key);
  } else if (!leaver.drained) {
    const bool renews = own == nullptr || own->state() != SeatState::inherited || has_made_progress(group, *own);
    const Instant deadline = renews ? step.now + group.grace : own->deadline;
    const bool suits_nobody = !state.seats_that_are(SeatState::awaited).empty() &&
                              first_seat_for(state, SeatState::awaited, leaver) == nullptr;
    if (deadline <= step.now) group.note(step, "a seat's holders have made no progress within its grace time");
    if (deadline <= step.now || suits_nobody) return false;
    if (assigned_in(share) == PartitionSet{}) share = {};
    state.set_seat(step, leaver.key, seat_of(group, leaver, SeatState::empty, std::move(share), deadline));
  }
  ++state.avoided_rebalances;
  return true;
}

bool awaits_seat(const Group& group, const SeatKey& key) {
  const Seat* seat = group.steering ? group.steering->find_seat(key) : nullptr;
  return seat != nullptr && seat->state() == SeatState::awaited;
}

bool has_seat_for(const Group& group, const SeatKey& waiting) {
  return awaits_seat(group, waiting) && may_keep_seats(group) && is_between_rebalances(group) &&
         first_seat_for(*group.steering, SeatState::empty, *group.steering->find_seat(waiting)) != nullptr;
}

std::optional<Bytes> seat_waiting_member(StepContext& step, Group& group, const SeatKey& key,
                                         const storage::Participant& member) {
  drop_old_seats(step, group);
  if (!has_seat_for(group, key)) return std::nullopt;
  const Seat& own = *group.steering->find_seat(key);
  return inherit(step, group, *first_seat_for(*group.steering, SeatState::empty, own), key, member, own.deadline);
}

bool has_empty_seat(const Group& group) {
  return group.steering && !group.steering->seats_that_are(SeatState::empty).empty();
}

bool has_seat_for_standby(const Group& group, const Occupant& standby) {
  return !awaits_seat(group, standby.key) && seat_for_standby(group, standby) != nullptr;
}

std::optional<Bytes> seat_standby(StepContext& step, Group& group, const Occupant& standby) {
  drop_old_seats(step, group);
  if (!has_seat_for_standby(group, standby)) return std::nullopt;
  const SeatKey empty = *seat_for_standby(group, standby);
  Seat left = *group.steering->find_seat(empty);
  Bytes share = inherit(step, group, empty, standby.key, standby.member, Instant{});
  left.assignment = {};
  group.steering->set_seat(step, empty, std::move(left));
  return share;
}

Instant grace_ends(const Group& group) {
  if (!group.steering || !is_between_rebalances(group)) return never;
  Instant end = never;
  for (const SeatState state : {SeatState::empty, SeatState::awaited}) {
    const SteeringState::SeatQueue& queue = group.steering->seats_that_are(state);
    if (!queue.empty()) end = std::min(end, may_keep_seats(group) ? queue.begin()->first : Instant{});
  }
  return end;
}

void end_grace(StepContext& step, Group& group) {
  drop_old_seats(step, group);
  if (grace_ends(group) > step.now) return;
  SteeringState& state = *group.steering;
  const std::string reason =
      fmt::format("{}; empty seats: {}, members waiting for one: {}",
                  may_keep_seats(group) ? "the grace time has ended" : "the group is no longer calm",
                  state.seats_that_are(SeatState::empty).size(), state.seats_that_are(SeatState::awaited).size());
  // A classic rebalance is not stored, so its seats stay until it has ended, and a crash begins it again.
  if (group.classic() != nullptr && group.has_members()) return group.classic()->ask_to_rejoin(step, reason);
  state.erase_seats(step);
  if (group.consumers() != nullptr) group.consumers()->advance_epoch(step, reason);
}

void restart_grace(const StepContext& step, Group& group) {
  for (const auto& [key, seat] : group.steering->seats()) group.steering->set_deadline(key, step.now + group.grace);
}

void drop_old_seats(StepContext& step, Group& group) {
  if (!group.steering || group.steering->seats().empty()) return;
  if (group.classic() != nullptr && !is_between_rebalances(group)) return;
  if (group.steering->seats().begin()->second.epoch != group.membership->epoch()) group.steering->erase_seats(step);
}

void renew_idle_seats(StepContext& step, Group& group, const IsBehind& is_behind) {
  if (!group.steering) return;
  SteeringState& state = *group.steering;
  for (const auto& [deadline, key] : SteeringState::SeatQueue(state.seats_that_are(SeatState::inherited))) {
    Seat seat = *state.find_seat(key);
    if (step.now < seat.since + group.grace) continue;
    const bool is_idle = assigned_or_empty(seat.assignment).where(is_behind).empty();
    if (!is_idle && !has_made_progress(group, seat)) continue;
    seat.state_number = std::to_underlying(SeatState::held);
    state.set_seat(step, key, std::move(seat));
  }
}

}  // namespace dogear::groups
