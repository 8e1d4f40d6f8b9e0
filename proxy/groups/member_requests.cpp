#include "proxy/groups/member_requests.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include "proxy/groups/migration.h"
#include "proxy/groups/operating/control.h"
#include "proxy/groups/ownership.h"
#include "proxy/groups/sizes.h"

namespace dogear::groups {

using namespace protocol;

namespace {

Error check_group(const Group& group) {
  if (group.id.empty()) return Error::invalid_group_id;
  if (!takes_changes(group)) return Error::not_coordinator;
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

Questions questions_for(const Turn& turn, const Group& group, const JoinGroupRequest& request) {
  const ConsumerGroup* consumers = group.consumers();
  return consumers != nullptr && !group.membership->empty() ? mixed::questions_for(turn, *consumers, request)
                                                            : Questions{};
}

Questions questions_for(const Turn& turn, const Group& group, const MemberId& member) {
  const ConsumerMember* found = group.consumers() != nullptr ? group.consumers()->find(member) : nullptr;
  return found != nullptr ? group.consumers()->questions(turn, member, found->about) : Questions{};
}

void learn(Turn& turn, Group& group, const MemberId& member, const Findings& findings) {
  ConsumerMember* found =
      takes_changes(group) && group.consumers() != nullptr ? group.consumers()->find(member) : nullptr;
  if (found != nullptr && group.consumers()->can_store(member, found->about, findings))
    group.consumers()->update(turn, *found, found->about, findings);
}

void join(Turn& turn, Group& group, JoinGroupRequest request, Joiner joiner, const Findings& findings) {
  if (!make_utf8(joiner.client_id) || !has_storable_text(request) || bytes_of(request.protocols) > max_member_bytes)
    return turn.effects.replies.push_back({joiner.request, JoinGroupResponse{.error = too_large}});
  const bool valid_session = request.session_timeout >= turn.settings.min_session_timeout &&
                             request.session_timeout <= turn.settings.max_session_timeout;
  const bool starts_anew = !group.membership || (group.consumers() != nullptr && group.membership->empty());
  Error error = check_group(group);
  if (error == Error::none && starts_anew) error = Error::unknown_member_id;
  if (error == Error::unknown_member_id && request.member.empty()) error = Error::none;
  if (error != Error::invalid_group_id && !valid_session) error = Error::invalid_session_timeout;
  if (error != Error::none) {
    return turn.effects.replies.push_back(
        {joiner.request, JoinGroupResponse{.error = error, .member = request.member}});
  }
  if (starts_anew) {
    if (group.membership) group.membership->erase(turn);
    group.membership.emplace(ClassicGroup(group.id, turn.wall_clock)).classic()->store(turn);
  }
  if (group.classic() == nullptr)
    return turn.effects.replies.push_back({joiner.request, mixed::join(turn, group, request, joiner, findings)});
  if (group.holds_members()) group.classic()->hold_joins();
  group.classic()->join(turn, std::move(request), joiner);
}

void sync(Turn& turn, Group& group, SyncGroupRequest request, RequestId id) {
  if (const Error error = check_group(group); error != Error::none) {
    return turn.effects.replies.push_back({id, SyncGroupResponse{.error = error}});
  }
  if (group.classic() == nullptr)
    return turn.effects.replies.push_back({id, mixed::sync(turn, *group.consumers(), request)});
  withhold_if_paused(group, request);
  group.classic()->sync(turn, std::move(request), id);
  after_assignment(turn, group);
}

HeartbeatResponse heartbeat(Turn& turn, Group& group, const HeartbeatRequest& request) {
  if (const Error error = check_group(group); error != Error::none) return {.error = error};
  ClassicGroup* classic = group.classic();
  return {.error = classic != nullptr ? classic->heartbeat(turn, request)
                                      : mixed::heartbeat(turn, *group.consumers(), request)};
}

LeaveGroupResponse leave(Turn& turn, Group& group, const LeaveGroupRequest& request) {
  const Error error = check_group(group);
  if (error == Error::none) return expel(turn, group, request, "it left");
  if (error != Error::unknown_member_id) return {.error = error};
  LeaveGroupResponse response;
  for (const auto& one : request.members) response.members.push_back({one.id, one.instance, error});
  return response;
}

LeaveGroupResponse expel(Turn& turn, Group& group, const LeaveGroupRequest& request, std::string_view how) {
  return group.classic() != nullptr ? group.classic()->leave(turn, request, how)
                                    : mixed::leave(turn, group, request, how);
}

void tick(Turn& turn, Group& group) {
  if (std::exchange(group.timers_suspended_until, {}) != Instant{}) group.membership->start_sessions(turn);
  if (group.classic() != nullptr) return group.classic()->tick(turn);
  if (group.consumers()->remove_overdue(turn)) after_departures(turn, group, "a member timed out");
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

ConsumerDescription describe_consumers(const Turn& turn, const Group& group) {
  if (group.consumers() != nullptr) return group.consumers()->describe(turn.settings);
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
