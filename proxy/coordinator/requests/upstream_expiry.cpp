#include "proxy/coordinator/requests/upstream_expiry.h"

#include "protocol/messages/consumer_group.h"
#include "protocol/messages/consumer_protocol.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::coordinator {

using namespace protocol;

Task<bool> join_and_leave_as_consumer(RequestContext& context, const GroupId& id) {
  using Heartbeat = ConsumerGroupHeartbeatRequest;
  const Versions offered = context.probes.upstream.apis().of(Heartbeat::key);
  if (offered.empty()) co_return false;
  Heartbeat join{.group = id,
                 .member = groups::short_member_id(context.environment.random_uuid()),
                 .rebalance_timeout = Timeout{1000}};
  join.topics.emplace();
  join.owned.emplace();
  // Sent together, so that a crash leaves no member behind.
  auto joining = context.probes.call(join, offered.newest);
  auto leaving = context.probes.call(Heartbeat{id, join.member, Heartbeat::leaving}, offered.newest);
  const Error joined = (co_await joining).error;
  const Error left = (co_await leaving).error;
  co_return joined == Error::none&& left == Error::none;
}

Task<bool> join_and_leave_as_classic_member(RequestContext& context, const GroupId& id,
                                            const groups::Settings& settings) {
  constexpr Version without_asking_for_an_id = 3;
  const JoinGroupRequest join{.group = id,
                              .session_timeout = groups::own_session_timeout(settings),
                              .rebalance_timeout = Timeout{0},
                              .protocol_type = std::string(consumer_protocol_type),
                              .protocols = {{"dogear", {encode(SubscribedTopics{}, {})}}}};
  const JoinGroupResponse joined = co_await context.probes.call(join, without_asking_for_an_id);
  // The empty id, which nobody can join, has never had a member either.
  if (joined.error != Error::none) co_return joined.error == Error::invalid_group_id;
  co_return (co_await context.probes.call(LeaveGroupRequest{id, {{joined.member}}}, probe_version::leave_group))
          .error == Error::none;
}

}  // namespace dogear::coordinator
