#include "proxy/groups/classic/classic_group.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/messages/consumer_protocol.h"
#include "protocol/text.h"
#include "proxy/groups/common/sizes.h"
#include "storage/records/key_value.h"

namespace dogear::groups {

using namespace protocol;

ClassicGroup::ClassicGroup(GroupId id, const storage::ClassicGroupRecord& record)
    : id_(std::move(id)),
      state_(record.members.empty() ? State::empty : State::stable),
      state_time_(record.state_time),
      generation_(record.generation),
      protocol_type_(record.protocol_type),
      protocol_(record.protocol),
      leader_(record.leader) {
  for (const auto& stored : record.members) {
    Member& member = members_.add(stored.id, stored.instance);
    member.client_id = stored.client_id;
    member.client_host = stored.client_host;
    member.session_timeout = stored.session_timeout;
    member.rebalance_timeout = stored.rebalance_timeout;
    member.assignment = stored.assignment;
    members_.set_protocols(member, {{protocol_.value_or(""), stored.subscription}});
  }
  read_subscriptions();
}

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

// Stored without a leader, it rebalances after a crash too, instead of leaving partitions without an owner.
void ClassicGroup::carry_on(StepContext& step, std::string_view rebalance) {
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

void ClassicGroup::store(StepContext& step) {
  erase_restarted(step);
  storage::ClassicGroupRecord record{protocol_type_, generation_, protocol_, leader_, state_time_};
  for (const auto& [id, member] : members_) {
    record.members.push_back({id, member.instance, member.client_id, member.client_host, member.rebalance_timeout,
                              member.session_timeout, member.metadata(protocol_.value_or("")), member.assignment});
  }
  storage::add_value(step.effects.change, record, id_);
}

void ClassicGroup::store_restarted(StepContext& step, const Member& member) {
  constexpr size_t small_group = 32;
  using Record = storage::RestartedMemberRecord;
  if (members_.size() <= small_group || step.record_level < Record::level) return store(step);
  restarted_.insert(*member.instance);
  const Record record{member.id, member.rebalance_timeout, member.session_timeout, member.metadata(*protocol_)};
  storage::add_value(step.effects.change, record, id_, *member.instance);
}

void ClassicGroup::apply(const InstanceId& instance, const storage::RestartedMemberRecord& record) {
  restarted_.insert(instance);
  Member* member = members_.find(instance);
  if (member == nullptr) return;
  if (leader_ == member->id) leader_ = record.id;
  members_.rename(*member, record.id);
  member->rebalance_timeout = record.rebalance_timeout;
  member->session_timeout = record.session_timeout;
  members_.set_protocols(*member, {{protocol_.value_or(""), record.subscription}});
}

void ClassicGroup::erase_restarted(StepContext& step) {
  for (const InstanceId& instance : std::exchange(restarted_, {}))
    storage::add_tombstone<storage::RestartedMemberRecord>(step.effects.change, id_, instance);
}

void ClassicGroup::erase(StepContext& step) {
  erase_restarted(step);
  storage::add_tombstone<storage::ClassicGroupRecord>(step.effects.change, id_);
}

void ClassicGroup::sync(StepContext& step, SyncGroupRequest request, RequestId id) {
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
  if (can_store(request.assignments)) return assign(step, std::move(request.assignments));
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

void ClassicGroup::assign(StepContext& step, std::vector<SyncGroupRequest::Assignment> assignments) {
  for (auto& [id, member] : members_) member.assignment = {};
  for (auto& one : assignments) {
    if (Member* member = members_.find(one.member)) member->assignment = std::move(one.assignment);
  }
  enter(step, State::stable);
  store(step);
  for (auto& [id, member] : members_) answer_sync(step, member, Error::none);
  note(step, fmt::format("stable in generation {} with {} members", generation_, members_.size()));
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

LeaveGroupResponse ClassicGroup::leave(StepContext& step, const LeaveGroupRequest& request, std::string_view how) {
  LeaveGroupResponse response;
  for (const auto& leaver : request.members) {
    response.members.push_back({leaver.id, leaver.instance, leave_one(step, leaver, how)});
  }
  const bool somebody_left = std::ranges::any_of(response.members, [](auto& one) { return one.error == Error::none; });
  if (somebody_left && state_ != State::empty) rebalance(step, "a member left");
  return response;
}

Error ClassicGroup::leave_one(StepContext& step, const LeaveGroupRequest::Member& leaver, std::string_view how) {
  if (forget_pending(leaver.id)) return Error::none;
  // An operator removes a static member by its instance id alone.
  Member* member = leaver.id.empty() && leaver.instance ? members_.find(*leaver.instance) : nullptr;
  if (member == nullptr) {
    if (const Error error = members_.validate(leaver.id, leaver.instance); error != Error::none) return error;
    member = members_.find(leaver.id);
  }
  remove(step, *member, with_reason(how, leaver.reason), GroupEvent::Role::departure);
  return Error::none;
}

void ClassicGroup::remove(StepContext& step, Member& member, std::string_view reason, GroupEvent::Role role) {
  step.effects.events.push_back(
      {id_, fmt::format("removed member {}: {}", quoted_start(member.id.text), reason), role, member.participant()});
  answer_join(step, member, {.error = Error::unknown_member_id});
  answer_sync(step, member, Error::unknown_member_id);
  const bool was_leader = member.id == leader_;
  members_.remove(member);
  if (was_leader) leader_ = members_.empty() ? std::nullopt : std::optional{members_.begin()->first};
}

void ClassicGroup::tick(StepContext& step) {
  expire_sessions(step);
  if (join_deadline_ <= step.now) join_time_is_up(step);
  if (sync_deadline_ <= step.now) sync_time_is_up(step);

  wake_ = std::min(join_deadline_, sync_deadline_);
  for (const auto& [id, member] : members_) wake_ = std::min(wake_, member.deadline);
  // A client that keeps asking for ids leaves many, and each tick looks at them all.
  const Instant soonest = step.now + std::chrono::milliseconds{pending_.size() / 100};
  for (const auto& [id, deadline] : pending_) wake_ = std::min(wake_, std::max(deadline, soonest));
}

void ClassicGroup::expire_sessions(StepContext& step) {
  const bool gave_up_on_pending = std::erase_if(pending_, [&](const auto& one) {
                                    if (one.second > step.now) return false;
                                    pending_bytes_ -= one.first.text.size();
                                    return true;
                                  }) > 0;
  const size_t before = members_.size();
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = (next++)->second;
    if (member.deadline > step.now) continue;
    // A member cannot send heartbeats while it waits for a reply. The reply restarts its session.
    if (!member.is_new && (member.has_joined() || member.parked_sync)) {
      member.deadline = never;
    } else {
      remove(step, member, "its session timed out");
    }
  }
  const bool lost_member = members_.size() < before;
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
