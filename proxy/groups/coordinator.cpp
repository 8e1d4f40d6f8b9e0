#include "proxy/groups/coordinator.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include "storage/key_value.h"

namespace dogear::groups {

using namespace protocol;

void Coordinator::replay(const storage::Record& record) {
  if (const auto* committed = std::get_if<storage::OffsetsCommitted>(&record)) {
    find_or_create(GroupId{committed->group}, committed->commit_time).offsets.apply(*committed);
  } else if (const auto* deleted = std::get_if<storage::OffsetsDeleted>(&record)) {
    if (Group* group = find(GroupId{deleted->group})) group->offsets.apply(*deleted);
  } else {
    replay_key_value(std::get<storage::KeyValue>(record));
  }
}

void Coordinator::replay_key_value(const storage::KeyValue& record) {
  const storage::GroupKey key = storage::decode_key(record.key);
  const GroupId id{key.group};
  if (key.type != storage::ClassicGroupRecord::key_type) {
    throw Malformed(fmt::format("a record has key type {}, which this release of dogear does not know", key.type));
  }
  if (record.value) {
    find_or_create(id, {}).membership = {id, storage::decode_value<storage::ClassicGroupRecord>(*record.value)};
  } else {
    groups_.erase(id);
  }
}

void Coordinator::start(Turn& turn) {
  for (auto& [id, group] : groups_) {
    group.membership.start_sessions(turn);
    set_timer(id, group);
  }
}

void Coordinator::join(Turn& turn, JoinGroupRequest request, const Joiner& joiner) {
  const GroupId id = request.group;
  const bool is_new = find(id) == nullptr;
  const Settings& settings = turn.settings;
  Error error = Error::none;
  if (id.empty()) {
    error = Error::invalid_group_id;
  } else if (request.session_timeout < settings.min_session_timeout ||
             request.session_timeout > settings.max_session_timeout) {
    error = Error::invalid_session_timeout;
  } else if (is_new && !request.member.empty()) {
    error = Error::unknown_member_id;
  }
  if (error != Error::none) {
    return turn.effects.replies.push_back(
        {joiner.request, JoinGroupResponse{.error = error, .member = request.member}});
  }

  Group& group = find_or_create(id, turn.wall_clock);
  if (is_new) group.membership.store(turn);
  group.membership.join(turn, std::move(request), joiner);
  set_timer(id, group);
}

void Coordinator::sync(Turn& turn, SyncGroupRequest request, RequestId id) {
  const GroupId group_id = request.group;
  Group* group = find(group_id);
  if (group_id.empty() || group == nullptr) {
    const Error error = group_id.empty() ? Error::invalid_group_id : Error::unknown_member_id;
    return turn.effects.replies.push_back({id, SyncGroupResponse{.error = error}});
  }
  group->membership.sync(turn, std::move(request), id);
  set_timer(group_id, *group);
}

HeartbeatResponse Coordinator::heartbeat(Turn& turn, const HeartbeatRequest& request) {
  if (request.group.empty()) return {.error = Error::invalid_group_id};
  Group* group = find(request.group);
  if (group == nullptr) return {.error = Error::unknown_member_id};
  const Error error = group->membership.heartbeat(turn, request);
  set_timer(request.group, *group);
  return {.error = error};
}

LeaveGroupResponse Coordinator::leave(Turn& turn, const LeaveGroupRequest& request) {
  if (request.group.empty()) return {.error = Error::invalid_group_id};
  LeaveGroupResponse response;
  if (Group* group = find(request.group)) {
    response = group->membership.leave(turn, request);
    set_timer(request.group, *group);
  } else {
    for (const auto& one : request.members)
      response.members.push_back({one.id, one.instance, Error::unknown_member_id});
  }
  return response;
}

std::optional<DescribeGroupsResponse::Group> Coordinator::describe(const GroupId& group) const {
  const Group* found = find(group);
  return found != nullptr ? std::optional{found->membership.describe()} : std::nullopt;
}

void Coordinator::list(std::vector<ListGroupsResponse::Group>& rows) const {
  for (const auto& [id, group] : groups_) {
    rows.push_back({id, group.membership.protocol_type(), std::string(group.membership.state_name()), "classic"});
  }
}

void Coordinator::tick(Turn& turn) {
  while (wake() <= turn.now) {
    const GroupId id = timers_.begin()->second;
    Group& group = *find(id);
    group.membership.tick(turn);
    set_timer(id, group);
  }
}

void Coordinator::set_timer(const GroupId& id, Group& group) {
  const Instant wanted = group.membership.wake();
  if (wanted == group.timer) return;
  timers_.erase({group.timer, id});
  group.timer = wanted;
  if (wanted != never) timers_.emplace(wanted, id);
}

Coordinator::Group* Coordinator::find(const GroupId& id) {
  const auto found = groups_.find(id);
  return found == groups_.end() ? nullptr : &found->second;
}

const Coordinator::Group* Coordinator::find(const GroupId& id) const {
  const auto found = groups_.find(id);
  return found == groups_.end() ? nullptr : &found->second;
}

Coordinator::Group& Coordinator::find_or_create(const GroupId& id, Timestamp now) {
  if (Group* group = find(id)) return *group;
  return groups_.emplace(id, Group{ClassicGroup(id, now)}).first->second;
}

bool passes_filters(const ListGroupsResponse::Group& row, const ListGroupsRequest& request) {
  const auto is_state = [&](const std::string& state) {
    return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(state), row.state);
  };
  const auto is_type = [&](const std::string& type) { return absl::EqualsIgnoreCase(type, row.type); };
  return (request.states.empty() || std::ranges::any_of(request.states, is_state)) &&
         (request.types.empty() || std::ranges::any_of(request.types, is_type));
}

}  // namespace dogear::groups
