// The part of ClassicGroup that takes a JoinGroup to its reply.
#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/classic/classic_group.h"
#include "proxy/groups/common/embedded.h"
#include "proxy/groups/common/sizes.h"

namespace dogear::groups {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

constexpr Versions asks_for_id_first = since(4);
constexpr Versions can_skip_assignment = since(9);

// Bounds the wait of a member that joined once and may since have given up, however long the rebalance timeout is.
constexpr auto new_member_timeout = 5min;

void refuse(StepContext& step, const Joiner& joiner, Error error, MemberId member = {}) {
  step.effects.replies.push_back({joiner.request, JoinGroupResponse{.error = error, .member = std::move(member)}});
}

MemberId new_member_id(const JoinGroupRequest& request, const Joiner& joiner) {
  const std::string& name = request.instance ? request.instance->text : joiner.client_id;
  const std::string suffix = "-" + to_hex(joiner.random);
  return MemberId{std::string(utf8_prefix(name, max_string_size - suffix.size())) + suffix};
}

std::string cause(const JoinGroupRequest& request, std::string_view what) {
  return fmt::format("member {} {}", quoted_start(request.member.text), with_reason(what, request.reason));
}

}  // namespace

void ClassicGroup::join(StepContext& step, JoinGroupRequest request, const Joiner& joiner, Steering& steering) {
  if (joiner.version == 0) request.rebalance_timeout = request.session_timeout;
  if (!has_room_for(step, request.member)) {
    forget_pending(request.member);
    if (Member* member = members_.find(request.member)) remove(step, *member, "the group is full");
    return refuse(step, joiner, Error::group_max_size_reached);
  }
  if (!accepts_protocols(request)) return refuse(step, joiner, Error::inconsistent_group_protocol, request.member);
  if (!can_store(request, joiner)) return refuse(step, joiner, too_large);
  if (request.member.empty()) return join_without_id(step, std::move(request), joiner, steering);
  join_with_id(step, std::move(request), joiner, steering);
}

bool ClassicGroup::has_room_for(const StepContext& step, const MemberId& id) {
  const Member* member = members_.find(id);
  const bool known = member != nullptr || pending_.contains(id);
  if (!known && members_.size() + pending_.size() >= step.settings.max_members) return false;
  // Counting only those who have rejoined lets a group shrink to a lowered limit.
  if (state_ == State::preparing_rebalance) {
    return (member != nullptr && member->has_joined()) || members_.joined() < step.settings.max_group_size;
  }
  return member != nullptr || members_.size() < step.settings.max_group_size;
}

bool ClassicGroup::can_store(const JoinGroupRequest& request, const Joiner& joiner) {
  const Member* earlier = request.instance ? members_.find(*request.instance) : members_.find(request.member);
  const size_t added = ClassicMembers::bytes_of_member(
      request.member.empty() ? new_member_id(request, joiner) : request.member, request.instance,
      earlier != nullptr ? earlier->client_id : joiner.client_id, request.protocols);
  const size_t before = members_.bytes() + pending_bytes_;
  return may_grow(before, before - (earlier != nullptr ? earlier->bytes() : 0) + added, max_classic_group_bytes);
}

bool ClassicGroup::forget_pending(const MemberId& id) {
  if (pending_.erase(id) == 0) return false;
  pending_bytes_ -= id.text.size();
  return true;
}

bool ClassicGroup::accepts_protocols(const JoinGroupRequest& request) const {
  if (state_ == State::empty) return !request.protocol_type.empty() && !request.protocols.empty();
  return request.protocol_type == protocol_type_ && members_.share_one_of(request.protocols);
}

void ClassicGroup::join_without_id(StepContext& step, JoinGroupRequest request, const Joiner& joiner,
                                   Steering& steering) {
  request.member = new_member_id(request, joiner);
  if (request.instance) {
    if (Member* earlier = members_.find(*request.instance)) {
      return replace_static_member(step, *earlier, std::move(request), joiner, steering);
    }
  } else if (asks_for_id_first.has(joiner.version)) {
    if (pending_.insert_or_assign(request.member, deadline_in(step, request.session_timeout)).second)
      pending_bytes_ += request.member.text.size();
    return refuse(step, joiner, Error::member_id_required, request.member);
  }
  add_member(step, std::move(request), joiner, steering);
}

void ClassicGroup::join_with_id(StepContext& step, JoinGroupRequest request, const Joiner& joiner, Steering& steering) {
  if (pending_.contains(request.member)) {
    // Static members are never pending. Kafka reports this case as an internal error.
    if (request.instance) return refuse(step, joiner, Error::unknown_server_error);
    forget_pending(request.member);
    return add_member(step, std::move(request), joiner, steering);
  }
  if (const Error error = members_.validate(request.member, request.instance); error != Error::none) {
    return refuse(step, joiner, error, request.member);
  }

  Member& member = *members_.find(request.member);
  if (std::optional<Bytes> assignment = steering.on_rejoin(member, request)) {
    park_join(step, member, request, joiner.request);
    return answer_as_follower(step, member, std::move(*assignment));
  }

  // A member that repeats its join has missed the reply. A stable group's leader does it to ask for a rebalance.
  const bool unchanged = member.protocols() == request.protocols;
  if (unchanged && (state_ == State::completing_rebalance || (state_ == State::stable && member.id != leader_))) {
    return step.effects.replies.push_back({joiner.request, current_generation(member)});
  }
  park_join(step, member, request, joiner.request);
  rebalance(step, cause(request, unchanged ? "rejoined" : "changed its subscription"), &member);
}

void ClassicGroup::add_member(StepContext& step, JoinGroupRequest request, const Joiner& joiner, Steering& steering) {
  if (members_.empty()) protocol_type_ = request.protocol_type;
  if (!leader_) leader_ = request.member;
  if (initial_delay_) initial_delay_->member_added = true;

  Member& member = members_.add(request.member, request.instance);
  member.client_id = joiner.client_id;
  member.client_host = joiner.client_host;
  member.is_new = true;
  member.deadline = deadline_in(step, new_member_timeout);
  park_join(step, member, request, joiner.request);
  std::optional<Bytes> assignment = steering.on_arrival(member);
  if (!assignment) return rebalance(step, cause(request, "joined"), &member);
  if (const auto subscription = read_embedded<SubscribedTopics>(member.metadata(*protocol_));
      subscription && subscribed_)
    subscribed_->insert(subscription->topics.begin(), subscription->topics.end());
  answer_as_follower(step, member, std::move(*assignment));
}

// If the member was the leader, the group is left without one: the empty id is no member's.
void ClassicGroup::answer_as_follower(StepContext& step, Member& member, Bytes assignment) {
  member.assignment = std::move(assignment);
  member.is_new = false;
  restart_session(step, member);
  if (member.id == leader_) {
    if (state_ == State::empty) enter(step, State::stable);
    leader_ = MemberId{};
    store(step);
  } else {
    store_amended(step, member.id);
  }
  answer_join(step, member, current_generation(member));
}

void ClassicGroup::replace_static_member(StepContext& step, Member& member, JoinGroupRequest request,
                                         const Joiner& joiner, Steering& steering) {
  answer_join(step, member, {.error = Error::fenced_instance_id, .member = member.id});
  answer_sync(step, member, Error::fenced_instance_id);

  const MemberId former_leader = leader_.value_or(MemberId{});
  if (member.id == leader_) leader_ = request.member;
  members_.rename(member, request.member);
  member.is_new = member.owes_sync = false;
  restart_session(step, member);
  const auto name = &Protocols::value_type::name;
  const bool votes_as_before = std::ranges::equal(member.protocols(), request.protocols, {}, name, name);
  const storage::Participant former = member.participant();
  const std::string_view objection = steering.before_restart(member, joiner);
  park_join(step, member, request, joiner.request);
  if (!objection.empty()) return rebalance(step, cause(request, objection), &member);
  if (state_ != State::stable || (!votes_as_before && members_.vote() != protocol_))
    return rebalance(step, cause(request, "restarted"), &member);

  // The group stays stable, so a leader must not assign. A client that is too old for `skip_assignment` is not told
  // that it leads.
  JoinGroupResponse response = current_generation(member);
  if (can_skip_assignment.has(joiner.version)) {
    response.skip_assignment = member.id == leader_;
  } else {
    response.leader = former_leader;
    response.members.clear();
  }
  Bytes assignment = steering.on_restart(member);
  const bool unchanged = assignment == member.assignment && member.participant() == former;
  member.assignment = std::move(assignment);
  if (unchanged) {
    store_restarted(step, member);
  } else {
    store(step);
  }
  answer_join(step, member, std::move(response));
}

void ClassicGroup::park_join(StepContext& step, Member& member, JoinGroupRequest& request, RequestId id) {
  last_to_join_ = member.id;
  member.session_timeout = request.session_timeout;
  member.rebalance_timeout = request.rebalance_timeout;
  members_.set_protocols(member, std::move(request.protocols));
  if (const auto earlier = members_.exchange_join(member, id)) step.effects.replies.push_back({*earlier});
}

void ClassicGroup::answer_join(StepContext& step, Member& member, JoinGroupResponse response) {
  if (const auto request = members_.exchange_join(member, std::nullopt)) {
    step.effects.replies.push_back({*request, std::move(response)});
  }
}

JoinGroupResponse ClassicGroup::current_generation(const Member& member) const {
  JoinGroupResponse response{.generation = generation_,
                             .protocol_type = protocol_type_,
                             .protocol = protocol_ == "" ? std::nullopt : protocol_,
                             .leader = leader_.value_or(MemberId{}),
                             .member = member.id};
  if (member.id != leader_) return response;
  // An assignor needs somebody to assign to.
  const bool all_drained = std::ranges::all_of(members_, [](const auto& one) { return one.second.drained; });
  for (const auto& [id, one] : members_) {
    if (!one.drained || all_drained) response.members.push_back({id, one.instance, one.metadata(*protocol_)});
  }
  return response;
}

// Starts a rebalance, or moves on the one that is under way.
void ClassicGroup::rebalance(StepContext& step, std::string_view reason, const Member* cause) {
  if (state_ == State::preparing_rebalance) return complete_join_if_all_joined(step);
  step.effects.events.push_back({id_, fmt::format("rebalancing after generation {}: {}", generation_, reason),
                                 GroupEvent::Role::cause,
                                 cause != nullptr ? std::optional{cause->participant()} : std::nullopt});

  sync_deadline_ = never;
  for (auto& [id, member] : members_) {
    member.owes_sync = false;
    if (state_ == State::completing_rebalance) member.assignment = {};
    answer_sync(step, member, Error::rebalance_in_progress);
  }
  const std::chrono::milliseconds timeout = members_.longest_rebalance_timeout();
  if (state_ == State::empty) {
    const auto delay = step.settings.initial_rebalance_delay;
    initial_delay_ = InitialDelay{.current = delay, .remaining = std::max(timeout - delay, 0ms)};
  }
  join_deadline_ = deadline_in(step, initial_delay_ ? initial_delay_->current : timeout);
  enter(step, State::preparing_rebalance);
  complete_join_if_all_joined(step);
}

void ClassicGroup::ask_to_rejoin(StepContext& step, std::string_view reason) {
  if (state_ != State::empty) rebalance(step, reason);
}

void ClassicGroup::resume_joins(StepContext& step) {
  revoked_ = false;
  if (!std::exchange(held_, false) || state_ != State::preparing_rebalance) return;
  if (join_deadline_ == never) join_deadline_ = deadline_in(step, members_.longest_rebalance_timeout());
  complete_join_if_all_joined(step);
}

void ClassicGroup::complete_join_if_all_joined(StepContext& step) {
  if (initial_delay_ || !all_have_joined() || !pending_.empty()) return;
  if (const Member* last = members_.find(last_to_join_))
    step.effects.events.push_back({id_, "", GroupEvent::Role::awaited, last->participant()});
  complete_join(step);
}

void ClassicGroup::join_time_is_up(StepContext& step) {
  if (!initial_delay_ || !initial_delay_->member_added || initial_delay_->remaining == 0ms) return complete_join(step);
  const InitialDelay last = *initial_delay_;
  initial_delay_ = InitialDelay{.current = std::min(step.settings.initial_rebalance_delay, last.remaining),
                                .remaining = std::max(last.remaining - last.current, 0ms)};
  join_deadline_ = deadline_in(step, initial_delay_->current);
}

void ClassicGroup::complete_join(StepContext& step) {
  join_deadline_ = never;
  initial_delay_.reset();
  if (held_ && (revoked_ || !all_have_joined() || !members_own_partitions())) return;
  revoked_ = held_;
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = (next++)->second;
    if (!member.has_joined() && !member.instance) remove(step, member, "it did not rejoin in time");
  }
  if (!members_.empty() && !elect_joined_leader()) {
    // Only static members are left, and none has rejoined. Their sessions will end this if they never do.
    join_deadline_ = deadline_in(step, std::max(members_.longest_rebalance_timeout(), Timeout{100}));
    return;
  }

  generation_ = generation_ == std::numeric_limits<Generation>::max() ? 1 : generation_ + 1;
  protocol_ = members_.empty() ? std::nullopt : std::optional{members_.vote()};
  read_subscriptions();
  if (members_.empty()) {
    leader_.reset();
    enter(step, State::empty);
    note(step, fmt::format("empty in generation {}", generation_));
    return store(step);
  }
  enter(step, State::completing_rebalance);
  for (auto& [id, member] : members_) {
    answer_join(step, member, current_generation(member));
    restart_session(step, member);
    member.is_new = false;
    member.owes_sync = true;
  }
  sync_deadline_ = deadline_in(step, members_.longest_rebalance_timeout());
}

bool ClassicGroup::members_own_partitions() const {
  if (!protocol_ || !takes_edited_assignments()) return false;
  const std::string chosen = members_.empty() ? "" : members_.vote();
  return std::ranges::any_of(members_, [&](const auto& one) { return !owned_in(one.second.metadata(chosen)).empty(); });
}

// A drained member leads only if no other can, since it would not find itself in the list.
bool ClassicGroup::elect_joined_leader() {
  const auto rank = [&](const auto& one) {
    return std::tuple{one.second.has_joined(), !one.second.drained, one.first == leader_};
  };
  const auto best = std::ranges::max_element(members_, {}, rank);
  if (!best->second.has_joined()) return false;
  leader_ = best->first;
  return true;
}

}  // namespace dogear::groups
