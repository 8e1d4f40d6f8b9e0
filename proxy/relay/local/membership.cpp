// JoinGroup, SyncGroup, Heartbeat and LeaveGroup.
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "proxy/relay/local/handlers.h"

namespace dogear::relay {

using namespace protocol;
using groups::Coordinator;
using groups::RequestId;
using groups::Turn;

Task<> serve(Local& local, JoinGroupRequest request) {
  const GroupId group = request.group;
  if (const Error error = co_await local.access.check(group, Operation::read); error != Error::none) {
    co_return local.reply(JoinGroupResponse{.error = error});
  }
  groups::Joiner joiner{.version = local.version(),
                        .client_id = std::string(local.client_id()),
                        .client_host = local.client_host,
                        .unique_suffix = to_string(boost::uuids::random_generator()())};
  const auto answer = co_await local.park(group, [&](Coordinator& coordinator, Turn& turn, RequestId id) {
    joiner.request = id;
    coordinator.join(turn, std::move(request), joiner);
  });
  local.reply(std::get<JoinGroupResponse>(answer));
}

Task<> serve(Local& local, SyncGroupRequest request) {
  const GroupId group = request.group;
  Error error = co_await local.access.check(group, Operation::read);
  if (local.version() >= 5 && (!request.protocol_type || !request.protocol)) error = Error::inconsistent_group_protocol;
  if (error != Error::none) co_return local.reply(SyncGroupResponse{.error = error});
  const auto answer = co_await local.park(group, [&](Coordinator& coordinator, Turn& turn, RequestId id) {
    coordinator.sync(turn, std::move(request), id);
  });
  local.reply(std::get<SyncGroupResponse>(answer));
}

Task<> serve(Local& local, HeartbeatRequest request) {
  if (const Error error = co_await local.access.check(request.group, Operation::read); error != Error::none) {
    co_return local.reply(HeartbeatResponse{.error = error});
  }
  local.reply(local.run(request.group,
                        [&](Coordinator& coordinator, Turn& turn) { return coordinator.heartbeat(turn, request); }));
}

Task<> serve(Local& local, LeaveGroupRequest request) {
  if (const Error error = co_await local.access.check(request.group, Operation::read); error != Error::none) {
    co_return local.reply(LeaveGroupResponse{.error = error});
  }
  LeaveGroupResponse response =
      local.run(request.group, [&](Coordinator& coordinator, Turn& turn) { return coordinator.leave(turn, request); });
  if (local.version() < 3 && response.error == Error::none) response.error = response.members.front().error;
  local.reply(response);
}

}  // namespace dogear::relay
