#include "proxy/groups/steering/classic_steering.h"

#include <fmt/core.h>

#include "proxy/groups/common/embedded.h"
#include "proxy/groups/steering/upkeep.h"

namespace dogear::groups {

using namespace std::chrono_literals;

namespace {

std::optional<std::vector<std::string>> topics_in(const Bytes& subscription) {
  auto read = read_embedded<protocol::SubscribedTopics>(subscription);
  return read ? std::optional{as_set(std::move(read->topics))} : std::nullopt;
}

bool supports(const Protocols& protocols, const std::optional<std::string>& name) {
  return std::ranges::find(protocols, name, &Protocols::value_type::name) != protocols.end();
}

}  // namespace

std::optional<Bytes> ClassicSteering::on_arrival(Member& newcomer) {
  newcomer.drained = find_drain(group_, newcomer.participant(), newcomer.instance) != nullptr;
  if (!is_calm() || !supports(newcomer.protocols(), classic_.protocol())) return std::nullopt;
  // A deploy that changes the assignor gets its rebalance once the vote has turned.
  if (newcomer.protocols().front().name != classic_.protocol() && classic_.members().vote() != classic_.protocol())
    return std::nullopt;
  const std::optional<Occupant> arriving = occupant(newcomer);
  if (!arriving) return std::nullopt;
  const auto is_peer = [&](const auto& one) {
    const Member& other = one.second;
    return &other != &newcomer && !other.drained &&
           topics_in(subscription_in(classic_, other.protocols())) == arriving->topics;
  };
  auto share =
      seat_newcomer(step_, group_, *arriving, [&] { return std::ranges::any_of(classic_.members(), is_peer); });
  return share ? std::optional{give(newcomer, std::move(*share), newcomer.protocols())} : std::nullopt;
}

std::optional<Bytes> ClassicSteering::on_rejoin(const Member& member, const protocol::JoinGroupRequest& request) {
  if (!group_.steering && group_.grace == 0ms) return std::nullopt;
  const Protocols& protocols = request.protocols;
  SteeringState& state = group_.steer();
  const Bytes& subscription = subscription_in(classic_, protocols);
  if (tells_what_is_owned(subscription)) {
    note_held(step_, group_, member.participant(), owned_in(subscription));
  } else if (classic_.state() == ClassicGroup::State::stable) {
    note_held(step_, group_, member.participant(), assigned_or_empty(member.assignment));
  }
  const auto asked = state.asked.find(member.id);
  if (asked != state.asked.end()) asked->second.since = never;

  // A leader that rejoins unasked has seen the topics change. Java says so, and is often wrong, since it forgets its
  // metadata when all its connections break. Once it is a follower, dogear watches the topics.
  const bool wants_rebalance = classic_.is_leader(member.id) && !as_standby(member) &&
                               !request.reason.value_or("").starts_with("cached metadata has changed");
  const bool is_expected = asked != state.asked.end() || (is_calm() && !wants_rebalance);
  if (!is_expected || classic_.state() != ClassicGroup::State::stable || !supports(protocols, classic_.protocol()))
    return std::nullopt;
  const auto topics = topics_in(subscription);
  if (!topics || topics != topics_in(subscription_in(classic_, member.protocols())) || awaits_second_round(member))
    return std::nullopt;
  auto taken = seat_waiting_member(step_, group_, seat_key(member.id, member.instance), member.participant());
  if (const auto standby = taken ? std::nullopt : as_standby(member)) taken = seat_standby(step_, group_, *standby);
  note_change(step_, group_, "", member.participant());
  return give(member, taken ? *taken : share_of(member), protocols);
}

std::string_view ClassicSteering::before_restart(Member& member, const Joiner& joiner) {
  if (!group_.steering && group_.grace == 0ms) return {};
  if (rematch_drains(member, {member.id, joiner.client_id, joiner.client_host}))
    return "restarted, and is subject to other drains";
  // Kafka would leave the partitions that it was giving up to nobody.
  return awaits_second_round(member) ? "restarted between the two rounds of a rebalance" : "";
}

// Kafka keeps the client id and host of a static member's first process, but a drain is about the one that runs now.
void ClassicSteering::on_heartbeat(const MemberId& id) {
  Member& member = *classic_.find(id);
  if (!member.instance || group_.steering->orders().drains.empty() || step_.caller.host.empty()) return;
  const storage::Participant process{id, protocol::valid_utf8(step_.caller.client_id), std::string(step_.caller.host)};
  if (process.client_id.size() <= protocol::max_string_size && rematch_drains(member, process))
    rebalance_durably(step_, group_, "a static member's process is subject to other drains");
}

// Records the client id and host of the member's present process, and matches the drains against them. True if that
// drains or undrains the member.
bool ClassicSteering::rematch_drains(Member& member, const storage::Participant& process) {
  if (!group_.steering || group_.steering->orders().drains.empty()) return false;
  classic_.set_client(member, process.client_id, process.host);
  const bool was_drained = std::exchange(member.drained, find_drain(group_, process, member.instance) != nullptr);
  return member.drained != was_drained;
}

Bytes ClassicSteering::on_restart(const Member& member) {
  if (!group_.steering) return member.assignment;
  note_change(step_, group_, "", member.participant());
  return give(member, share_of(member), member.protocols());
}

bool ClassicSteering::keeps_seat(const Member& leaver) {
  if (!is_calm() || awaits_second_round(leaver) || turns_vote_by_leaving(leaver)) return false;
  const std::optional<Occupant> leaving = occupant(leaver);
  return leaving && vacate_seat(step_, group_, *leaving, share_of(leaver));
}

bool ClassicSteering::edit(ClassicMembers& assigned) {
  if (group_.steering) group_.steering->erase_seats(step_);
  if (!group_.steering && !group_.withholds_partitions()) return true;
  if (!obstacle_to_steering(group_).empty()) return end_orders(assigned);

  // The leader has not seen drained members, and so has given away what they still own. As with any cooperative
  // assignor, that goes to nobody until they have revoked it and rejoined.
  std::vector<protocol::NamedPartitions> owned;
  for (const auto& [id, member] : assigned) {
    if (member.drained)
      std::ranges::move(owned_in(subscription_in(classic_, member.protocols())).named(), std::back_inserter(owned));
  }
  const PartitionSet kept(std::move(owned));
  for (auto& [id, member] : assigned) {
    // Holding the members' joins would not do for a pause: cooperative consumers go on reading while they wait.
    if (group_.withholds_partitions() || member.drained) member.assignment = assignment_with({});
    if (!group_.steering) continue;
    if (const PartitionSet share = assigned_or_empty(member.assignment); !share.within(kept).empty())
      member.assignment = assignment_with(share.without(kept));
    member.assignment = give(member, member.assignment, member.protocols());
  }
  return true;
}

// Members that cannot be steered have taken the place of some that could. An edited assignment would crash them, so all
// pauses and drains end. False if the leader must assign again, because it did not see the drained members.
bool ClassicSteering::end_orders(ClassicMembers& assigned) {
  if (group_.control.paused || (group_.steering && group_.steering->has_orders()))
    note_change(step_, group_, fmt::format("its pauses and drains have ended, since {}", obstacle_to_steering(group_)));
  storage::ControlRecord control = group_.control;
  control.paused = false;
  group_.write_control(step_, control);
  if (!group_.steering) return true;
  group_.steering->set_orders(step_, {});
  group_.steering->asked.clear();
  bool all_were_seen = true;
  for (auto& [id, member] : assigned) {
    group_.steering->set_releasing(step_, member.participant(), {});
    all_were_seen &= !std::exchange(member.drained, false);
  }
  return all_were_seen;
}

bool ClassicSteering::must_rejoin(const MemberId& id) const {
  if (!group_.steering || classic_.state() != ClassicGroup::State::stable) return false;
  const Member& member = *classic_.members().find(id);
  if (group_.steering->asked.contains(id) || has_seat_for(group_, seat_key(id, member.instance))) return true;
  const std::optional<Occupant> standby = as_standby(member);
  return standby && has_seat_for_standby(group_, *standby);
}

void ClassicSteering::follow_orders() {
  classic_.mark_drained(
      [&](const Member& member) { return find_drain(group_, member.participant(), member.instance) != nullptr; });
  if (classic_.state() != ClassicGroup::State::stable) return;  // `edit` is still to come
  for (const auto& [id, member] : classic_.members()) ask_if_needed(member, member.assignment, member.protocols());
}

bool ClassicSteering::turns_vote_by_leaving(const Member& leaver) const {
  const ClassicMembers& members = classic_.members();
  // The count spares a large group the vote.
  if (members.size() == 1 || members.first_choices_of(*classic_.protocol()) == members.size()) return false;
  return members.vote(&leaver) != classic_.protocol();
}

std::optional<Occupant> ClassicSteering::occupant(const Member& member) const {
  auto topics = topics_in(subscription_in(classic_, member.protocols()));
  if (!topics) return std::nullopt;
  return Occupant{seat_key(member.id, member.instance), member.participant(), std::move(*topics), "", member.drained};
}

// A standby is a member that the assignor gave nothing. Null if the member is none, or there is no empty seat to take.
std::optional<Occupant> ClassicSteering::as_standby(const Member& member) const {
  return has_empty_seat(group_) && assigned_or_empty(share_of(member)).empty() ? occupant(member) : std::nullopt;
}

const Bytes& ClassicSteering::share_of(const Member& member) const {
  const Seat* seat = group_.steering ? group_.steering->find_seat(seat_key(member.id, member.instance)) : nullptr;
  return seat != nullptr ? seat->assignment : member.assignment;
}

// A cooperative leader has taken partitions from it. They are in nobody's share until its next join starts a rebalance.
bool ClassicSteering::awaits_second_round(const Member& member) const {
  return !assigned_or_empty(share_of(member)).includes(owned_in(subscription_in(classic_, member.protocols())));
}

// Returns the member's share without the partitions that are withheld. If some are, the whole share is kept in a seat.
Bytes ClassicSteering::give(const Member& member, Bytes share, const Protocols& protocols) {
  SteeringState& state = *group_.steering;
  const PartitionSet all = assigned_or_empty(share);
  const PartitionSet allowed =
      all.where([&](const std::string& topic, int32_t index) { return !is_withheld(state, member.id, topic, index); });
  const SeatKey key = seat_key(member.id, member.instance);
  const Seat* seat = state.find_seat(key);
  if (allowed != all && seat == nullptr)
    state.set_seat(step_, key, {{.epoch = classic_.generation(), .assignment = share}});
  if (allowed == all && seat != nullptr && seat->state() == Seat::State::held) state.erase_seat(step_, key);
  Bytes given = allowed == all ? std::move(share) : assignment_with(allowed);
  ask_if_needed(member, given, protocols);
  return given;
}

// Marks the member as having to rejoin, unless it has exactly what it should.
void ClassicSteering::ask_if_needed(const Member& member, const Bytes& given, const Protocols& protocols) {
  SteeringState& state = *group_.steering;
  const auto is_allowed = [&](const std::string& topic, int32_t index) {
    return !member.drained && !is_withheld(state, member.id, topic, index);
  };
  const Seat* seat = state.find_seat(seat_key(member.id, member.instance));
  const PartitionSet owned = owned_in(subscription_in(classic_, protocols));
  const bool is_done =
      state.releasing(member.id).empty() && owned.where(is_allowed) == owned &&
      assigned_or_empty(seat != nullptr ? seat->assignment : given).where(is_allowed) == assigned_or_empty(given);
  if (is_done) {
    state.asked.erase(member.id);
  } else {
    state.asked.try_emplace(member.id);
  }
}

}  // namespace dogear::groups
