// The requests of classic members.
#include "proxy/groups/member_requests.h"
#include "proxy/relay/local/handlers.h"
#include "proxy/relay/local/lookup.h"
#include "proxy/relay/local/owner.h"
#include "proxy/relay/local/random_uuid.h"

namespace dogear::relay {

using namespace protocol;
using groups::Group;
using groups::Intent;
using groups::RequestId;
using groups::Turn;

Task<> serve(Local& local, JoinGroupRequest request) {
  const GroupId id = request.group;
  const Owner owner = co_await find_owner(local, id, id.empty() ? Intent::use : Intent::claim, Operation::read);
  if (owner.error != Error::none) co_return local.reply(JoinGroupResponse{.error = owner.error});
  if (owner.is_upstream()) {
    const auto response = co_await local.forward_and_read<JoinGroupResponse>();
    if (response.error != Error::none) co_return;
    co_return local.run(id, [&](Turn& turn, Group& group) {
      groups::Visitor& visitor = note_visitor(turn, group, response.member, response.generation);
      visitor.session_timeout = request.session_timeout;
      visitor.rebalance_timeout = local.version() > 0 ? request.rebalance_timeout : request.session_timeout;
    });
  }

  const groups::Findings findings = co_await look_up(
      local, id, local.run(id, [&](Turn& turn, Group& group) { return questions_for(turn, group, request); }));
  groups::Joiner joiner{{}, local.version(), std::string(local.client_id()), local.client_host, random_uuid()};
  const auto answer = co_await local.park(id, [&](Turn& turn, Group& group, RequestId parked) {
    joiner.request = parked;
    join(turn, group, std::move(request), joiner, findings);
  });
  local.reply(std::get<JoinGroupResponse>(answer));
}

Task<> serve(Local& local, SyncGroupRequest request) {
  const GroupId id = request.group;
  const Owner owner = co_await find_owner(local, id, Intent::use, Operation::read);
  if (owner.is_upstream()) co_return co_await local.forward();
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
    groups::Questions questions;
    const HeartbeatResponse response = local.run(request.group, [&](Turn& turn, Group& group) {
      questions = questions_for(turn, group, request.member);
      return heartbeat(turn, group, request);
    });
    if (!questions.empty()) {
      const groups::Findings findings = co_await look_up(local, request.group, std::move(questions));
      local.run(request.group, [&](Turn& turn, Group& group) { learn(turn, group, request.member, findings); });
    }
    co_return local.reply(response);
  }
  if ((co_await local.forward_and_read<HeartbeatResponse>()).error != Error::none) co_return;
  local.run(request.group,
            [&](Turn& turn, Group& group) { note_visitor(turn, group, request.member, request.generation); });
}

Task<> serve(Local& local, LeaveGroupRequest request) {
  const Owner owner = co_await find_owner(local, request.group, Intent::use, Operation::read);
  if (owner.error != Error::none) co_return local.reply(LeaveGroupResponse{.error = owner.error});
  if (owner.is_upstream()) co_return co_await local.forward();
  auto response = local.run(request.group, [&](Turn& turn, Group& group) { return leave(turn, group, request); });
  if (local.version() < 3 && response.error == Error::none) response.error = response.members.front().error;
  local.reply(response);
}

}  // namespace dogear::relay
