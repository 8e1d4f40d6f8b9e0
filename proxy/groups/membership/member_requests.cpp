#include "proxy/groups/membership/member_requests.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include "proxy/groups/common/sizes.h"
#include "proxy/groups/membership/pause_and_fence.h"
#include "proxy/groups/membership/protocol_upgrade.h"
#include "proxy/groups/steering/classic_steering.h"
#include "proxy/groups/steering/consumer_steering.h"
#include "proxy/groups/steering/topic_watch.h"
#include "proxy/groups/steering/upkeep.h"

namespace dogear::groups {

using namespace protocol;

namespace {

Error check_group(const Group& group) {
  if (group.id.empty()) return Error::invalid_group_id;
  if (!group.takes_changes()) return Error::not_coordinator;
  return group.membership ? Error::none : Error::unknown_member_id;
}

// Decoding has replaced bad text wherever the result fits the wire.
bool has_storable_text(const JoinGroupRequest& request) {
  return is_utf8(request.member.text) && is_utf8(request.instance.value_or(InstanceId{}).text) &&
         is_utf8(request.protocol_type) &&
         std::ranges::all_of(request.protocols, [](const auto& one) { return is_utf8(one.name); });
}

// For an error's message, which must fit the wire too.
std::string_view shortened(const GroupId& id) { return utf8_prefix(id.text, 1000); }

}  // namespace

MetadataQuery metadata_query_for(const StepContext& step, const Group& group, const JoinGroupRequest& request) {
  const ConsumerGroup* consumers = group.consumers();
  return consumers != nullptr && !group.membership->empty() ? mixed::metadata_query_for(step, *consumers, request)
                                                            : MetadataQuery{};
}

MetadataQuery metadata_query_for(const StepContext& step, const Group& group, const MemberId& member) {
  if (group.classic() != nullptr) return topics_to_watch(step, group, member);
  const ConsumerMember* found = group.consumers() != nullptr ? group.consumers()->find(member) : nullptr;
  return found != nullptr ? group.consumers()->query(step, member, found->about) : MetadataQuery{};
}

void learn(StepContext& step, Group& group, const MemberId& member, const MetadataSnapshot& snapshot) {
  if (group.takes_changes() && group.classic() != nullptr) return watch_topics(step, group, snapshot);
  ConsumerMember* found =
      group.takes_changes() && group.consumers() != nullptr ? group.consumers()->find(member) : nullptr;
  if (found != nullptr && group.consumers()->can_store(member, found->about, snapshot))
    group.consumers()->update(step, *found, found->about, snapshot);
}

void join(StepContext& step, Group& group, JoinGroupRequest request, Joiner joiner, const MetadataSnapshot& snapshot) {
  if (!make_utf8(joiner.client_id) || !has_storable_text(request) || bytes_of(request.protocols) > max_member_bytes)
    return step.effects.replies.push_back({joiner.request, JoinGroupResponse{.error = too_large}});
  const bool valid_session = request.session_timeout >= step.settings.min_session_timeout &&
                             request.session_timeout <= step.settings.max_session_timeout;
  const bool starts_anew = !group.membership || (group.consumers() != nullptr && group.membership->empty());
  Error error = check_group(group);
  if (error == Error::none && starts_anew) error = Error::unknown_member_id;
  if (error == Error::unknown_member_id && request.member.empty()) error = Error::none;
  if (error != Error::invalid_group_id && !valid_session) error = Error::invalid_session_timeout;
  if (error != Error::none) {
    return step.effects.replies.push_back(
        {joiner.request, JoinGroupResponse{.error = error, .member = request.member}});
  }
  if (starts_anew) {
    if (group.membership) group.membership->erase(step);
    group.membership.emplace(ClassicGroup(group.id, step.wall_clock)).classic()->store(step);
    follow_change_of_protocol(step, group);
  }
  if (group.classic() == nullptr)
    return step.effects.replies.push_back({joiner.request, mixed::join(step, group, request, joiner, snapshot)});
  if (group.holds_members()) group.classic()->hold_joins();
  ClassicSteering steering(step, group);
  group.classic()->join(step, std::move(request), joiner, steering);
}

void sync(StepContext& step, Group& group, SyncGroupRequest request, RequestId id) {
  if (const Error error = check_group(group); error != Error::none) {
    return step.effects.replies.push_back({id, SyncGroupResponse{.error = error}});
  }
  if (group.classic() == nullptr)
    return step.effects.replies.push_back({id, mixed::sync(step, *group.consumers(), request)});
  ClassicSteering steering(step, group);
  group.classic()->sync(step, std::move(request), id, steering);
  after_assignment(step, group);
}

HeartbeatResponse heartbeat(StepContext& step, Group& group, const HeartbeatRequest& request) {
  if (const Error error = check_group(group); error != Error::none) return {.error = error};
  ClassicGroup* classic = group.classic();
  const Error error = classic != nullptr ? classic->heartbeat(step, request) : mixed::heartbeat(step, group, request);
  if (!group.steering || (error != Error::none && error != Error::rebalance_in_progress)) return {.error = error};
  if (remove_if_stuck(step, group, request.member)) return {.error = Error::unknown_member_id};
  if (classic == nullptr) return {.error = error};
  ClassicSteering steering(step, group);
  steering.on_heartbeat(request.member);
  const bool must_rejoin =
      classic->state() == ClassicGroup::State::preparing_rebalance || steering.must_rejoin(request.member);
  return {.error = must_rejoin ? Error::rebalance_in_progress : error};
}

LeaveGroupResponse leave(StepContext& step, Group& group, const LeaveGroupRequest& request) {
  const Error error = check_group(group);
  if (error == Error::none && group.classic() != nullptr) {
    ClassicSteering steering(step, group);
    return group.classic()->leave(step, request, "it left", &steering);
  }
  if (error == Error::none) return expel(step, group, request, "it left");
  if (error != Error::unknown_member_id) return {.error = error};
  LeaveGroupResponse response;
  for (const auto& one : request.members) response.members.push_back({one.id, one.instance, error});
  return response;
}

LeaveGroupResponse expel(StepContext& step, Group& group, const LeaveGroupRequest& request, std::string_view how) {
  return group.classic() != nullptr ? group.classic()->leave(step, request, how, nullptr)
                                    : mixed::leave(step, group, request, how);
}

// Only a heartbeat removes it, since the reply tells it to stop. One that sends none loses its session.
bool remove_if_stuck(StepContext& step, Group& group, const MemberId& member) {
  if (!is_out_of_time(step, group, member)) return false;
  expel(step, group, {group.id, {{member}}}, "it did not follow an operator's order in time");
  return true;
}

void start_sessions(StepContext& step, Group& group) {
  if (!group.membership) return;
  group.membership->start_sessions(step);
  restart_steering_timers(step, group);
}

Instant next_tick(const Group& group) { return std::min(group.membership->wake(), grace_ends(group)); }

void tick(StepContext& step, Group& group) {
  if (std::exchange(group.outage.timers_suspended_until, {}) != Instant{}) start_sessions(step, group);
  if (ClassicGroup* classic = group.classic()) {
    ClassicSteering steering(step, group);
    classic->tick(step, steering);
  } else if (const ConsumerSteering steering(step, group);
             group.consumers()->remove_overdue(step, steering.keeps_seat())) {
    after_departures(step, group, "a member timed out");
  }
  end_grace(step, group);
}

DescribeGroupsResponse::Group describe(const Group& group, Version version) {
  if (group.classic() != nullptr) return group.classic()->describe();
  DescribeGroupsResponse::Group missing{.id = group.id, .state = "Dead"};
  if (version >= 6) {
    missing.error = Error::group_id_not_found;
    missing.message =
        fmt::format("Group {} {}.", shortened(group.id), group.membership ? "is not a classic group" : "not found");
  }
  return missing;
}

ConsumerDescription describe_consumers(const StepContext& step, const Group& group) {
  if (group.consumers() != nullptr) return group.consumers()->describe(step.settings);
  if (group.id.empty()) return {.error = Error::invalid_group_id};
  return {Error::group_id_not_found,
          fmt::format("Group {} {}.", shortened(group.id), group.membership ? "is not a consumer group" : "not found"),
          group.id};
}

std::optional<ListGroupsResponse::Group> list(const Group& group, const ListGroupsRequest& request) {
  if (!group.membership) return std::nullopt;
  ListGroupsResponse::Group row{group.id, std::string(group.membership->protocol_type()),
                                std::string(group.membership->state_name()),
                                std::string(group.membership->type_name())};
  const auto is_state = [&](const std::string& state) {
    return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(state), row.state);
  };
  const auto is_type = [&](const std::string& type) { return absl::EqualsIgnoreCase(type, row.type); };
  if (!request.states.empty() && std::ranges::none_of(request.states, is_state)) return std::nullopt;
  if (!request.types.empty() && std::ranges::none_of(request.types, is_type)) return std::nullopt;
  return row;
}

}  // namespace dogear::groups
