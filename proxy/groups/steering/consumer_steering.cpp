#include "proxy/groups/steering/consumer_steering.h"

#include "proxy/groups/common/embedded.h"

namespace dogear::groups {

using storage::ConsumerMemberRecord;

namespace {

Occupant occupant_of(const ConsumerMember& member, const ConsumerMemberRecord& about) {
  return {seat_key(member.id, about.instance),
          {member.id, about.client_id, about.client_host},
          about.topics,
          about.regex.value_or(""),
          member.drained};
}

}  // namespace

void ConsumerSteering::update(ConsumerMember& member, ConsumerMemberRecord about, const MetadataSnapshot& snapshot) {
  const bool is_new = member.assignment == CurrentAssignment{} && member.about == ConsumerMemberRecord{};
  const bool was_drained = member.drained;
  member.drained =
      group_.steering && find_drain(group_, {member.id, about.client_id, about.client_host}, about.instance) != nullptr;
  using enum ConsumerGroup::Admission;
  const ConsumerGroup::Admission admission = is_new && admit(member, about) ? in_this_epoch : by_rebalance;
  consumers_.update(step_, member, std::move(about), snapshot, admission);
  if (!is_new && member.drained != was_drained) consumers_.advance_epoch(step_, "a drain applies to other members now");
}

bool ConsumerSteering::admit(ConsumerMember& newcomer, const ConsumerMemberRecord& about) {
  if (!is_calm(step_, group_) || about.classic() != nullptr) return false;
  const auto is_peer = [&](const auto& one) {
    const ConsumerMember& other = one.second;
    return &other != &newcomer && !other.drained && other.about.topics == about.topics &&
           other.about.regex == about.regex;
  };
  const std::optional<Bytes> share = seat_newcomer(step_, group_, occupant_of(newcomer, about),
                                                   [&] { return std::ranges::any_of(consumers_.members(), is_peer); });
  if (share) take(newcomer, *share);
  return share.has_value();
}

void ConsumerSteering::take(ConsumerMember& member, const Bytes& share) {
  consumers_.write_target(step_, member, consumers_.subscriptions().by_id(assigned_or_empty(share).named()));
}

bool ConsumerSteering::reconcile(ConsumerMember& member, const std::optional<Partitions>& owned) {
  if (!group_.steering) {
    consumers_.reconcile(step_, member, owned);
    return false;
  }
  const SeatKey key = seat_key(member.id, member.about.instance);
  if (const auto share = seat_waiting_member(step_, group_, key, member.participant())) take(member, *share);
  if (member.target.empty() && has_empty_seat(group_)) {
    if (const auto share = seat_standby(step_, group_, occupant_of(member, member.about))) take(member, *share);
  }
  refresh_withheld(member);
  const bool is_held_back = !member.withheld.empty();
  const size_t before = member.assignment.assigned.size();
  consumers_.reconcile(step_, member, owned);
  if (member.assignment.assigned.size() != before) note_change(step_, group_, "", member.participant());

  // What it has let go of comes back with its next heartbeat, so that it sees the two steps apart.
  if (!group_.steering->releasing(member.id).empty()) {
    note_held(step_, group_, member.participant(), *held_by(group_, member.id));
    if (group_.steering->releasing(member.id).empty()) group_.steering->asked.erase(member.id);
    refresh_withheld(member);
  }
  return awaits_seat(group_, key) || (is_held_back && !consumers_.is_reconciled(member));
}

ConsumerGroup::KeepsSeat ConsumerSteering::keeps_seat() const {
  return [this](const ConsumerMember& leaver) {
    if (!is_calm(step_, group_)) return false;
    const PartitionSet share(consumers_.subscriptions().by_name(leaver.target));
    return vacate_seat(step_, group_, occupant_of(leaver, leaver.about), assignment_with(share));
  };
}

void ConsumerSteering::refresh_withheld(ConsumerMember& member) const {
  member.withheld.clear();
  if (!group_.steering || (!group_.steering->has_orders() && group_.steering->releasing(member.id).empty())) return;
  std::ranges::copy_if(member.target, std::back_inserter(member.withheld), [&](const Partition& one) {
    const std::string* topic = consumers_.subscriptions().name_of(one.topic);
    return topic != nullptr && is_withheld(*group_.steering, member.id, *topic, one.index);
  });
}

void ConsumerSteering::follow_orders() {
  for (const auto& [id, known] : consumers_.members()) {
    ConsumerMember& member = *consumers_.find(id);
    member.drained = find_drain(group_, member.participant(), member.about.instance) != nullptr;
    refresh_withheld(member);
  }
}

}  // namespace dogear::groups
