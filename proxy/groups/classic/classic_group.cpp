#include "proxy/groups/classic/classic_group.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/common/embedded.h"
#include "proxy/groups/common/sizes.h"

namespace dogear::groups {

using namespace protocol;

ClassicGroup::ClassicGroup(GroupId id, Generation generation, ClassicMembers members, Timestamp now)
    : id_(std::move(id)),
      state_(State::stable),
      state_time_(now),
      generation_(generation),
      protocol_type_(consumer_protocol_type),
      protocol_(members.vote()),
      members_(std::move(members)) {
  read_subscriptions();
}

// A group that needs a rebalance is stored without a leader. So it rebalances after a crash too, instead of leaving
// partitions without an owner.
void ClassicGroup::finish_downgrade(StepContext& step, std::string_view rebalance) {
  if (rebalance.empty()) leader_ = members_.begin()->first;
  store(step);
  if (!rebalance.empty()) ask_to_rejoin(step, rebalance);
  start_sessions(step);
}

void ClassicGroup::start_sessions(StepContext& step) {
  for (auto& [id, member] : members_) {
    if (!member.is_new) restart_session(step, member);
  }
  if (join_deadline_ != never && !initial_delay_)
    join_deadline_ = deadline_in(step, members_.longest_rebalance_timeout());
  if (sync_deadline_ != never) sync_deadline_ = deadline_in(step, members_.longest_rebalance_timeout());
  if (members_.size() > step.settings.max_group_size) rebalance(step, "the group is over group.max.size");
  if (state_ == State::stable && !leader_) rebalance(step, "the group has become classic");
}

void ClassicGroup::sync(StepContext& step, SyncGroupRequest request, RequestId id, Steering& steering) {
  Error error = validate(request.generation, request.member, request.instance);
  const bool same_protocol = request.protocol_type.value_or(protocol_type_) == protocol_type_ &&
                             (!request.protocol || !protocol_ || request.protocol == protocol_);
  if (error == Error::none && !same_protocol) error = Error::inconsistent_group_protocol;
  if (error == Error::none && state_ == State::preparing_rebalance) error = Error::rebalance_in_progress;
  if (error != Error::none) return step.effects.replies.push_back({id, SyncGroupResponse{.error = error}});

  Member& member = *members_.find(request.member);
  member.owes_sync = false;
  if (const auto earlier = std::exchange(member.parked_sync, id)) step.effects.replies.push_back({*earlier});
  if (state_ == State::stable) return answer_sync(step, member, Error::none);
  if (member.id != leader_) return;
  if (can_store(request.assignments)) return assign(step, std::move(request.assignments), steering);
  for (auto& [member_id, waiting] : members_) answer_sync(step, waiting, too_large);
  rebalance(step, "the leader's assignment is too large to store");
}

bool ClassicGroup::can_store(const std::vector<SyncGroupRequest::Assignment>& assignments) const {
  size_t bytes = members_.bytes();
  for (const auto& one : assignments) {
    if (one.assignment.data.size() > max_member_bytes) return false;
    bytes += one.assignment.data.size();
  }
  return bytes <= max_classic_group_bytes;
}

void ClassicGroup::assign(StepContext& step, std::vector<SyncGroupRequest::Assignment> assignments,
                          Steering& steering) {
  for (auto& [id, member] : members_) member.assignment = {};
  for (auto& one : assignments) {
    if (Member* member = members_.find(one.member)) member->assignment = std::move(one.assignment);
  }
  look_for_assignors_data();
  if (!steering.edit(members_)) return rebalance(step, "its drained members need assignments too");
  enter(step, State::stable);
  store(step);
  for (auto& [id, member] : members_) answer_sync(step, member, Error::none);
  note(step, fmt::format("stable in generation {} with {} members", generation_, members_.size()));
}

// What some clients put into the usual assignors' assignments is a hint for the next rebalance, and can be left out.
void ClassicGroup::look_for_assignors_data() {
  constexpr auto usual =
      std::to_array<std::string_view>({"range", "roundrobin", "sticky", "cooperative-sticky", "RoundRobinAssigner"});
  has_assignors_data_ = false;
  if (!takes_edited_assignments()) {
    has_assignors_data_ = protocol_type_ == consumer_protocol_type;
  } else if (std::ranges::find(usual, protocol_.value_or("")) == usual.end()) {
    has_assignors_data_ = std::ranges::any_of(members_, [](const auto& one) {
      const auto assignment = read_embedded<ConsumerAssignment>(one.second.assignment);
      return assignment && assignment->user_data && !assignment->user_data->data.empty();
    });
  }
}

bool ClassicGroup::takes_edited_assignments() const {
  return protocol_type_ == consumer_protocol_type && protocol_ != "stream" && protocol_ != "faust" &&
         !has_assignors_data_;
}

void ClassicGroup::mark_drained(const std::function<bool(const Member&)>& is_drained) {
  for (auto& [id, member] : members_) member.drained = is_drained(member);
}

void ClassicGroup::set_client(Member& member, std::string client_id, std::string host) {
  member.client_host = std::move(host);
  if (member.client_id == client_id) return;
  member.client_id = std::move(client_id);
  members_.set_protocols(member, member.protocols());  // which counts its bytes anew
}

void ClassicGroup::answer_sync(StepContext& step, Member& member, Error error) {
  const auto request = std::exchange(member.parked_sync, std::nullopt);
  if (!request) return;
  SyncGroupResponse response{.error = error};
  if (error == Error::none) {
    response.protocol_type = protocol_type_;
    response.protocol = protocol_;
    response.assignment = member.assignment;
  }
  step.effects.replies.push_back({*request, std::move(response)});
  restart_session(step, member);
}

Error ClassicGroup::heartbeat(StepContext& step, const HeartbeatRequest& request) {
  if (const Error error = validate(request.generation, request.member, request.instance); error != Error::none) {
    return error;
  }
  restart_session(step, *members_.find(request.member));
  return state_ == State::preparing_rebalance ? Error::rebalance_in_progress : Error::none;
}

Error ClassicGroup::admit_commit(StepContext& step, Generation generation, const MemberId& id,
                                 const std::optional<InstanceId>& instance) {
  if (generation < 0 && state_ == State::empty) return Error::none;
  if (const Error error = validate(generation, id, instance); error != Error::none) return error;
  if (state_ == State::completing_rebalance) return Error::rebalance_in_progress;
  restart_session(step, *members_.find(id));
  return Error::none;
}

Error ClassicGroup::admit_transaction(Generation generation, const MemberId& id,
                                      const std::optional<InstanceId>& instance) const {
  if (generation < 0 && (state_ == State::empty || (id.empty() && !instance))) return Error::none;
  return validate(generation, id, instance);
}

Error ClassicGroup::validate(Generation generation, const MemberId& id,
                             const std::optional<InstanceId>& instance) const {
  if (const Error error = members_.validate(id, instance); error != Error::none) return error;
  return generation == generation_ ? Error::none : Error::illegal_generation;
}

LeaveGroupResponse ClassicGroup::leave(StepContext& step, const LeaveGroupRequest& request, std::string_view how,
                                       Steering* steering) {
  LeaveGroupResponse response;
  bool needs_rebalance = false;
  for (const auto& leaver : request.members) {
    Error& error = response.members.emplace_back(leaver.id, leaver.instance).error;
    if (forget_pending(leaver.id)) {
      needs_rebalance |= state_ != State::stable || steering == nullptr || !steering->is_calm();
      continue;
    }
    // An operator removes a static member by its instance id alone, and expects no replacement.
    Member* named = leaver.id.empty() && leaver.instance ? members_.find(*leaver.instance) : nullptr;
    if (named == nullptr) error = members_.validate(leaver.id, leaver.instance);
    if (error != Error::none) continue;
    needs_rebalance |=
        depart(step, named != nullptr ? *named : *members_.find(leaver.id), with_reason(how, leaver.reason),
               GroupEvent::Role::departure, named != nullptr || needs_rebalance ? nullptr : steering);
  }
  if (needs_rebalance && state_ != State::empty) rebalance(step, "a member left");
  return response;
}

// Removes the member. True if the group must then rebalance.
bool ClassicGroup::depart(StepContext& step, Member& member, std::string_view reason, GroupEvent::Role role,
                          Steering* steering) {
  if (state_ != State::stable || steering == nullptr || !steering->keeps_seat(member)) {
    remove(step, member, reason, role);
    return true;
  }
  const MemberId id = member.id;
  remove(step, member, fmt::format("{}, without a rebalance", reason), GroupEvent::Role::steering);
  if (!members_.empty()) {
    store_amended(step, id);
    return false;
  }
  // The generation and the protocol stay, for those who will take the seats.
  enter(step, State::empty);
  leader_.reset();
  read_subscriptions();
  store(step);
  return false;
}

void ClassicGroup::remove(StepContext& step, Member& member, std::string_view reason, GroupEvent::Role role) {
  step.effects.events.push_back(
      {id_, fmt::format("removed member {}: {}", quoted_start(member.id.text), reason), role, member.participant()});
  answer_join(step, member, {.error = Error::unknown_member_id});
  answer_sync(step, member, Error::unknown_member_id);
  const bool was_leader = member.id == leader_ && role != GroupEvent::Role::steering;
  members_.remove(member);
  if (was_leader) leader_ = members_.empty() ? std::nullopt : std::optional{members_.begin()->first};
}

void ClassicGroup::tick(StepContext& step, Steering& steering) {
  expire_sessions(step, steering);
  if (join_deadline_ <= step.now) join_time_is_up(step);
  if (sync_deadline_ <= step.now) sync_time_is_up(step);

  wake_ = std::min(join_deadline_, sync_deadline_);
  for (const auto& [id, member] : members_) wake_ = std::min(wake_, member.deadline);
  // A client that keeps asking for ids leaves many, and each tick looks at them all.
  const Instant soonest = step.now + std::chrono::milliseconds{pending_.size() / 100};
  for (const auto& [id, deadline] : pending_) wake_ = std::min(wake_, std::max(deadline, soonest));
}

void ClassicGroup::expire_sessions(StepContext& step, Steering& steering) {
  const bool gave_up_on_pending = std::erase_if(pending_, [&](const auto& one) {
                                    if (one.second > step.now) return false;
                                    pending_bytes_ -= one.first.text.size();
                                    return true;
                                  }) > 0;
  bool lost_member = false;
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = (next++)->second;
    if (member.deadline > step.now) continue;
    // A member cannot send heartbeats while it waits for a reply. The reply restarts its session.
    if (!member.is_new && (member.has_joined() || member.parked_sync)) {
      member.deadline = never;
    } else {
      lost_member |=
          depart(step, member, "its session timed out", GroupEvent::Role::expulsion, lost_member ? nullptr : &steering);
    }
  }
  if (state_ != State::preparing_rebalance) {
    if (lost_member) rebalance(step, "a session timed out");
  } else if ((lost_member || gave_up_on_pending) && all_have_joined() && pending_.empty()) {
    complete_join(step);
  }
}

void ClassicGroup::sync_time_is_up(StepContext& step) {
  sync_deadline_ = never;
  const size_t before = members_.size();
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = (next++)->second;
    if (member.owes_sync) remove(step, member, "it did not sync within the rebalance timeout");
  }
  if (members_.size() < before) rebalance(step, "a member did not sync");
}

void ClassicGroup::restart_session(const StepContext& step, Member& member) {
  member.deadline = deadline_in(step, member.session_timeout);
}

Instant ClassicGroup::deadline_in(const StepContext& step, std::chrono::milliseconds delay) {
  const Instant deadline = step.now + delay;
  wake_ = std::min(wake_, deadline);
  return deadline;
}

void ClassicGroup::enter(const StepContext& step, State state) {
  state_ = state;
  state_time_ = step.wall_clock;
}

void ClassicGroup::note(StepContext& step, std::string text) const {
  step.effects.events.push_back({id_, std::move(text)});
}

void ClassicGroup::restart_retention(StepContext& step) {
  if (state_ != State::empty || protocol_type_.empty()) return;
  state_time_ = step.wall_clock;
  store(step);
}

void ClassicGroup::dismiss_members(StepContext& step) {
  while (!members_.empty()) remove(step, members_.begin()->second, "the group has moved");
}

void ClassicGroup::turn_away_requests(StepContext& step) {
  for (auto& [id, member] : members_) {
    answer_join(step, member, {.error = Error::rebalance_in_progress, .member = id});
    answer_sync(step, member, Error::rebalance_in_progress);
  }
}

void ClassicGroup::read_subscriptions() {
  subscribed_.reset();
  if (protocol_type_ != consumer_protocol_type) return;
  constexpr size_t max_known_topics = 5 * max_subscribed_topics;
  std::set<std::string> topics;
  try {
    for (const auto& [id, member] : members_) {
      const auto subscription = decode<SubscribedTopics>(member.metadata(protocol_.value_or("")).data, {});
      topics.insert(subscription.topics.begin(), subscription.topics.end());
      if (topics.size() > max_known_topics) return;
    }
  } catch (const Malformed&) {
    return;
  }
  subscribed_ = std::move(topics);
}

bool ClassicGroup::is_subscribed_to(const std::string& topic) const {
  return subscribed_ ? subscribed_->contains(topic) : protocol_type_ == consumer_protocol_type;
}

std::string_view ClassicGroup::state_name() const {
  switch (state_) {
    case State::empty:
      return "Empty";
    case State::preparing_rebalance:
      return "PreparingRebalance";
    case State::completing_rebalance:
      return "CompletingRebalance";
    case State::stable:
      return "Stable";
  }
  std::unreachable();
}

DescribeGroupsResponse::Group ClassicGroup::describe() const {
  DescribeGroupsResponse::Group group{.id = id_, .state = std::string(state_name()), .protocol_type = protocol_type_};
  const bool stable = state_ == State::stable;
  if (stable) group.protocol = protocol_.value_or("");
  for (const auto& [id, member] : members_) {
    group.members.push_back({id, member.instance, member.client_id, member.client_host,
                             stable ? member.metadata(group.protocol) : Bytes{}, member.assignment});
  }
  return group;
}

}  // namespace dogear::groups
