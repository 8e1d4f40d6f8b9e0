// The requests of classic members.
#include "proxy/coordinator/requests/handlers.h"
#include "proxy/coordinator/requests/metadata.h"
#include "proxy/coordinator/requests/responder.h"
#include "proxy/groups/membership/member_requests.h"

namespace dogear::coordinator {

using namespace protocol;
using groups::Group;
using groups::Intent;
using groups::RequestId;
using groups::StepContext;

Task<> serve(RequestContext& context, JoinGroupRequest request) {
  const GroupId id = request.group;
  const Responder responder =
      co_await find_responder(context, id, id.empty() ? Intent::use : Intent::claim, Operation::read,
                              request.member.empty() ? groups::Arrival::join : groups::Arrival::none);
  if (responder.error != Error::none) co_return context.reply(JoinGroupResponse{.error = responder.error});
  if (responder.is_upstream()) {
    const auto response = co_await context.forward_and_read<JoinGroupResponse>();
    if (response.error != Error::none && response.error != Error::member_id_required) co_return;
    co_return context.run(id, [&](StepContext& step, Group& group) {
      groups::RelayedMember& relayed = note_relayed_member(step, group, response.member, response.generation);
      relayed.session_timeout = request.session_timeout;
      relayed.rebalance_timeout = context.version() > 0 ? request.rebalance_timeout : request.session_timeout;
    });
  }

  const groups::MetadataSnapshot snapshot = co_await look_up(
      context, id,
      context.run(id, [&](StepContext& step, Group& group) { return metadata_query_for(step, group, request); }));
  groups::Joiner joiner{
      {}, context.version(), std::string(context.client_id()), context.client_host, context.environment.random_uuid()};
  const auto answer = co_await context.park(id, [&](StepContext& step, Group& group, RequestId parked) {
    joiner.request = parked;
    join(step, group, std::move(request), joiner, snapshot);
  });
  context.reply(std::get<JoinGroupResponse>(answer));
}

Task<> serve(RequestContext& context, SyncGroupRequest request) {
  const GroupId id = request.group;
  const Responder responder = co_await find_responder(context, id, Intent::use, Operation::read);
  if (responder.is_upstream()) co_return co_await context.forward();
  const bool names_protocol = context.version() < 5 || (request.protocol_type && request.protocol);
  const Error error = names_protocol ? responder.error : Error::inconsistent_group_protocol;
  if (error != Error::none) co_return context.reply(SyncGroupResponse{.error = error});
  const auto answer = co_await context.park(id, [&](StepContext& step, Group& group, RequestId parked) {
    groups::sync(step, group, std::move(request), parked);
  });
  context.reply(std::get<SyncGroupResponse>(answer));
}

Task<> serve(RequestContext& context, HeartbeatRequest request) {
  const Responder responder = co_await find_responder(context, request.group, Intent::use, Operation::read);
  if (responder.error != Error::none) co_return context.reply(HeartbeatResponse{.error = responder.error});
  if (!responder.is_upstream()) {
    groups::MetadataQuery query;
    const HeartbeatResponse response = context.run(request.group, [&](StepContext& step, Group& group) {
      query = metadata_query_for(step, group, request.member);
      return heartbeat(step, group, request);
    });
    if (!query.empty()) {
      const Instant since = query.accepts_cached ? Instant{} : never;
      const groups::MetadataSnapshot snapshot = co_await look_up(context, request.group, std::move(query), since);
      context.run(request.group,
                  [&](StepContext& step, Group& group) { learn(step, group, request.member, snapshot); });
    }
    co_return context.reply(response);
  }
  if ((co_await context.forward_and_read<HeartbeatResponse>()).error != Error::none) co_return;
  context.run(request.group, [&](StepContext& step, Group& group) {
    note_relayed_member(step, group, request.member, request.generation);
  });
}

Task<> serve(RequestContext& context, LeaveGroupRequest request) {
  const Responder responder = co_await find_responder(context, request.group, Intent::use, Operation::read);
  if (responder.error != Error::none) co_return context.reply(LeaveGroupResponse{.error = responder.error});
  if (responder.is_upstream()) co_return co_await context.forward();
  auto response =
      context.run(request.group, [&](StepContext& step, Group& group) { return leave(step, group, request); });
  if (context.version() < 3 && response.error == Error::none) response.error = response.members.front().error;
  context.reply(response);
}

}  // namespace dogear::coordinator
