#include "proxy/groups/state/steering_state.h"

#include <algorithm>

namespace dogear::groups {

using namespace storage;

void SteeringState::apply(const Stored<OrdersRecord>& stored) { orders_ = stored.value().value_or(OrdersRecord{}); }

void SteeringState::apply(const Stored<ReleasingRecord, MemberKey>& stored) {
  releasing_.erase(stored.key.member);
  if (auto record = stored.value())
    releasing_[stored.key.member] = {std::move(record->member), PartitionSet(std::move(record->topics)),
                                     record->hurried};
}

void SteeringState::apply(const Stored<SeeksRecord, TopicKey>& stored) {
  const std::string topic(stored.key.topic);
  if (stored.bytes) {
    seeks_[topic] = stored.value()->seeks;
  } else {
    seeks_.erase(topic);
  }
}

void SteeringState::apply(const Stored<SeatRecord, SeatKey>& stored) {
  const std::optional<SeatRecord> record = stored.value();
  if (record && static_cast<size_t>(record->state_number) >= queues_.size())
    throw protocol::Malformed("a seat has a state that this release of dogear does not know");
  put_seat(stored.key, record ? std::optional{Seat{*record}} : std::nullopt);
}

void SteeringState::erase(StepContext& step) {
  set_orders(step, {});
  while (!releasing_.empty()) set_releasing(step, Participant(releasing_.begin()->second.member), {});
  for (const auto& [topic, seeks] : std::exchange(seeks_, {}))
    add_tombstone<SeeksRecord>(step.effects.change, group_, topic);
  erase_seats(step);
  asked.clear();
}

void SteeringState::set_orders(StepContext& step, OrdersRecord orders) {
  const bool had_orders = has_orders();
  orders_ = std::move(orders);
  if (has_orders()) return add_value(step.effects.change, orders_, group_);
  if (had_orders) add_tombstone<OrdersRecord>(step.effects.change, group_);
}

bool SteeringState::is_paused(std::string_view topic, int32_t partition) const {
  const auto found = std::ranges::lower_bound(orders_.paused, topic, std::less<>{}, &protocol::NamedPartitions::name);
  return found != orders_.paused.end() && found->name == topic &&
         (found->partitions.empty() || std::ranges::binary_search(found->partitions, partition));
}

const PartitionSet& SteeringState::releasing(const MemberId& member) const {
  static const PartitionSet none;
  const auto found = releasing_.find(member);
  return found != releasing_.end() ? found->second.partitions : none;
}

void SteeringState::set_releasing(StepContext& step, const Participant& member, PartitionSet partitions) {
  if (partitions == releasing(member.id)) return;
  if (partitions.empty()) {
    add_tombstone<ReleasingRecord>(step.effects.change, group_, member.id);
    releasing_.erase(member.id);
    return;
  }
  const bool hurried = is_hurried(member.id);
  add_value(step.effects.change, ReleasingRecord{member, partitions.named(), hurried}, group_, member.id);
  releasing_[member.id] = {member, std::move(partitions), hurried};
}

bool SteeringState::is_hurried(const MemberId& member) const {
  const auto found = releasing_.find(member);
  return found != releasing_.end() && found->second.hurried;
}

void SteeringState::hurry(StepContext& step, const MemberId& member) {
  Releasing& one = releasing_.at(member);
  one.hurried = true;
  add_value(step.effects.change, ReleasingRecord{one.member, one.partitions.named(), true}, group_, member);
}

const SteeringState::Seek* SteeringState::find_seek(std::string_view topic, int32_t partition, Timestamp now) const {
  const auto seeks = seeks_.find(topic);
  if (seeks == seeks_.end()) return nullptr;
  const auto seek = std::ranges::lower_bound(seeks->second, partition, {}, &Seek::partition);
  return seek != seeks->second.end() && seek->partition == partition && now < seek->until ? &*seek : nullptr;
}

void SteeringState::add_seeks(StepContext& step, const std::string& topic, const std::vector<Seek>& seeks) {
  std::vector<Seek>& all = seeks_[topic];
  std::erase_if(all, [&](const Seek& one) { return step.wall_clock >= one.until; });
  // Of two for one partition, a union takes that of its first range.
  const std::vector<Seek> earlier = std::exchange(all, {});
  std::ranges::set_union(seeks, earlier, std::back_inserter(all), {}, &Seek::partition, &Seek::partition);
  add_value(step.effects.change, SeeksRecord{all}, group_, topic);
}

void SteeringState::forget_old_seeks(StepContext& step) {
  std::erase_if(seeks_, [&](const auto& topic) {
    if (std::ranges::any_of(topic.second, [&](const Seek& one) { return step.wall_clock < one.until; })) return false;
    add_tombstone<SeeksRecord>(step.effects.change, group_, topic.first);
    return true;
  });
}

const Seat* SteeringState::find_seat(const SeatKey& key) const {
  const auto found = seats_.find(key);
  return found != seats_.end() ? &found->second : nullptr;
}

void SteeringState::set_seat(StepContext& step, const SeatKey& key, Seat seat) {
  add_value<SeatRecord>(step.effects.change, seat, group_, key);
  put_seat(key, std::move(seat));
}

void SteeringState::set_deadline(const SeatKey& key, Instant deadline) {
  Seat& seat = seats_.at(key);
  SeatQueue& queue = queues_[seat.state_number];
  auto place = queue.extract({std::exchange(seat.deadline, deadline), key});
  place.value().first = deadline;
  queue.insert(std::move(place));
}

void SteeringState::shift_deadlines(std::chrono::milliseconds by) {
  for (const auto& [key, seat] : seats_) {
    if (seat.deadline != never) set_deadline(key, seat.deadline + by);
  }
}

void SteeringState::erase_seat(StepContext& step, const SeatKey& key) {
  add_tombstone<SeatRecord>(step.effects.change, group_, key);
  put_seat(key, std::nullopt);
}

void SteeringState::erase_seats(StepContext& step) {
  for (const auto& [key, seat] : std::exchange(seats_, {})) add_tombstone<SeatRecord>(step.effects.change, group_, key);
  queues_ = {};
}

void SteeringState::put_seat(const SeatKey& key, std::optional<Seat> seat) {
  // `key` may refer to either of the old entries, so they outlive the new ones' insertion.
  const auto old = seats_.extract(key);
  const auto old_place =
      old ? queues_[old.mapped().state_number].extract({old.mapped().deadline, key}) : SeatQueue::node_type{};
  if (!seat) return;
  queues_[seat->state_number].emplace(seat->deadline, key);
  seats_.emplace(key, std::move(*seat));
}

}  // namespace dogear::groups
