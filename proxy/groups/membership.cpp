#include "proxy/groups/membership.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include "proxy/groups/ownership.h"

namespace dogear::groups {

using namespace protocol;

namespace {

Error check_group(const Group& group) {
  if (group.id.empty()) return Error::invalid_group_id;
  if (!takes_changes(group)) return Error::not_coordinator;
  return group.membership ? Error::none : Error::unknown_member_id;
}

}  // namespace

void join(Turn& turn, Group& group, JoinGroupRequest request, const Joiner& joiner) {
  const bool valid_session = request.session_timeout >= turn.settings.min_session_timeout &&
                             request.session_timeout <= turn.settings.max_session_timeout;
  Error error = check_group(group);
  if (error == Error::unknown_member_id && request.member.empty()) error = Error::none;
  if (error != Error::invalid_group_id && !valid_session) error = Error::invalid_session_timeout;
  if (error != Error::none) {
    return turn.effects.replies.push_back(
        {joiner.request, JoinGroupResponse{.error = error, .member = request.member}});
  }
  if (!group.membership) group.create(turn.wall_clock).store(turn);
  if (group.move.phase == Move::Phase::draining) group.membership->hold_joins();
  group.membership->join(turn, std::move(request), joiner);
}

void sync(Turn& turn, Group& group, SyncGroupRequest request, RequestId id) {
  if (const Error error = check_group(group); error != Error::none) {
    return turn.effects.replies.push_back({id, SyncGroupResponse{.error = error}});
  }
  group.membership->sync(turn, std::move(request), id);
}

HeartbeatResponse heartbeat(Turn& turn, Group& group, const HeartbeatRequest& request) {
  const Error error = check_group(group);
  return {.error = error != Error::none ? error : group.membership->heartbeat(turn, request)};
}

LeaveGroupResponse leave(Turn& turn, Group& group, const LeaveGroupRequest& request) {
  const Error error = check_group(group);
  if (error == Error::none) return group.membership->leave(turn, request);
  if (error != Error::unknown_member_id) return {.error = error};
  LeaveGroupResponse response;
  for (const auto& one : request.members) response.members.push_back({one.id, one.instance, error});
  return response;
}

DescribeGroupsResponse::Group describe(const Group& group, Version version) {
  if (group.membership) return group.membership->describe();
  DescribeGroupsResponse::Group missing{.id = group.id, .state = "Dead"};
  if (version >= 6) {
    missing.error = Error::group_id_not_found;
    missing.message = fmt::format("Group {} not found.", group.id.text.substr(0, 1000));
  }
  return missing;
}

std::optional<ListGroupsResponse::Group> list(const Group& group, const ListGroupsRequest& request) {
  if (!group.membership) return std::nullopt;
  ListGroupsResponse::Group row{group.id, group.membership->protocol_type(),
                                std::string(group.membership->state_name()), "classic"};
  const auto is_state = [&](const std::string& state) {
    return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(state), row.state);
  };
  const auto is_type = [&](const std::string& type) { return absl::EqualsIgnoreCase(type, row.type); };
  if (!request.states.empty() && std::ranges::none_of(request.states, is_state)) return std::nullopt;
  if (!request.types.empty() && std::ranges::none_of(request.types, is_type)) return std::nullopt;
  return row;
}

}  // namespace dogear::groups
