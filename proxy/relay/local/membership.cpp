// The requests of a group's members.
#include "proxy/groups/membership.h"

#include <fmt/core.h>

#include "proxy/relay/local/cure.h"
#include "proxy/relay/local/handlers.h"
#include "proxy/relay/local/owner.h"

namespace dogear::relay {

using namespace protocol;
using groups::Group;
using groups::Intent;
using groups::RequestId;
using groups::Turn;

namespace {

// For a protocol that only the cluster has. A local group that is free to change protocol is handed over first.
template <class Request>
Task<> relay_heartbeat(Local& local, Request request, Intent intent) {
  const Owner owner = co_await find_owner(local, request.group, intent, Operation::read);
  if (owner.is_upstream()) {
    co_await local.forward();
  } else if (owner.error != Error::none) {
    local.reply(typename Request::Response{.error = owner.error});
  } else {
    const std::string message = fmt::format("Group {} is a classic group in use.", request.group.text.substr(0, 1000));
    local.reply(typename Request::Response{.error = Error::group_id_not_found, .message = message});
  }
}

}  // namespace

Task<> serve(Local& local, JoinGroupRequest request) {
  const GroupId id = request.group;
  const Owner owner = co_await find_owner(local, id, id.empty() ? Intent::use : Intent::claim, Operation::read);
  if (owner.error != Error::none) co_return local.reply(JoinGroupResponse{.error = owner.error});
  if (owner.is_upstream()) {
    const auto response = local.read<JoinGroupResponse>(co_await local.forward());
    if (response.error != Error::none) co_return;
    co_return local.run(id, [&](Turn& turn, Group& group) {
      groups::Visitor& visitor = note_visitor(turn, group, response.member, response.generation);
      visitor.session_timeout = request.session_timeout;
      visitor.rebalance_timeout = local.version() > 0 ? request.rebalance_timeout : request.session_timeout;
    });
  }

  groups::Joiner joiner{{}, local.version(), std::string(local.client_id()), local.client_host, random_uuid()};
  const auto answer = co_await local.park(id, [&](Turn& turn, Group& group, RequestId parked) {
    joiner.request = parked;
    join(turn, group, std::move(request), joiner);
  });
  local.reply(std::get<JoinGroupResponse>(answer));
}

Task<> serve(Local& local, SyncGroupRequest request) {
  const GroupId id = request.group;
  const Owner owner = co_await find_owner(local, id, Intent::use, Operation::read);
  if (owner.is_upstream()) {
    co_await local.forward();
    co_return;
  }
  const bool names_protocol = local.version() < 5 || (request.protocol_type && request.protocol);
  const Error error = names_protocol ? owner.error : Error::inconsistent_group_protocol;
  if (error != Error::none) co_return local.reply(SyncGroupResponse{.error = error});
  const auto answer = co_await local.park(
      id, [&](Turn& turn, Group& group, RequestId parked) { groups::sync(turn, group, std::move(request), parked); });
  local.reply(std::get<SyncGroupResponse>(answer));
}

Task<> serve(Local& local, HeartbeatRequest request) {
  const Owner owner = co_await find_owner(local, request.group, Intent::use, Operation::read);
  if (owner.error != Error::none) co_return local.reply(HeartbeatResponse{.error = owner.error});
  if (!owner.is_upstream()) {
    co_return local.reply(
        local.run(request.group, [&](Turn& turn, Group& group) { return heartbeat(turn, group, request); }));
  }
  if (local.read<HeartbeatResponse>(co_await local.forward()).error != Error::none) co_return;
  local.run(request.group,
            [&](Turn& turn, Group& group) { note_visitor(turn, group, request.member, request.generation); });
}

Task<> serve(Local& local, LeaveGroupRequest request) {
  const Owner owner = co_await find_owner(local, request.group, Intent::use, Operation::read);
  if (owner.error != Error::none) co_return local.reply(LeaveGroupResponse{.error = owner.error});
  if (owner.is_upstream()) {
    co_await local.forward();
    co_return;
  }
  auto response = local.run(request.group, [&](Turn& turn, Group& group) { return leave(turn, group, request); });
  if (local.version() < 3 && response.error == Error::none) response.error = response.members.front().error;
  local.reply(response);
}

Task<> serve(Local& local, ConsumerGroupHeartbeatRequest request) {
  return relay_heartbeat(local, std::move(request), Intent::convert);
}

Task<> serve(Local& local, StreamsGroupHeartbeatRequest request) {
  return relay_heartbeat(local, std::move(request), Intent::convert);
}

Task<> serve(Local& local, ShareGroupHeartbeatRequest request) {
  return relay_heartbeat(local, std::move(request), Intent::create);
}

}  // namespace dogear::relay
