// The heartbeats of the protocols that came after the classic one. Share and streams groups are the cluster's.
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/coordinator/requests/client_adoption.h"
#include "proxy/coordinator/requests/handlers.h"
#include "proxy/coordinator/requests/metadata.h"
#include "proxy/coordinator/requests/responder.h"
#include "proxy/groups/membership/consumer_heartbeat.h"

namespace dogear::coordinator {

using namespace protocol;
using groups::Group;
using groups::Intent;
using groups::StepContext;

namespace {

// A local group that is free to change protocol is handed over first.
template <class Heartbeat>
Task<> leave_to_cluster(RequestContext& context, Heartbeat request, Intent intent) {
  const Responder responder = co_await find_responder(context, request.group, intent, Operation::read);
  if (responder.is_upstream()) {
    co_await context.forward();
  } else if (responder.error != Error::none) {
    context.reply(typename Heartbeat::Response{.error = responder.error});
  } else {
    const std::string message = fmt::format("Group {} is of another protocol.", utf8_prefix(request.group.text, 1000));
    context.reply(typename Heartbeat::Response{.error = Error::group_id_not_found, .message = message});
  }
}

// A join that will be refused adopts nothing, and nor does one that needs an assignor which only the brokers have.
Intent intent_of(RequestContext& context, const ConsumerGroupHeartbeatRequest& request) {
  if (request.member_epoch != ConsumerGroupHeartbeatRequest::joining) return Intent::use;
  const auto intent = context.access.run(request.group, [&](StepContext& step, Group&) {
    const bool valid = groups::check(request, context.version(), step.settings).error == Error::none;
    return valid && step.settings.offers(request.assignor.value_or(step.settings.assignors.front())) ? Intent::claim
                                                                                                     : Intent::use;
  });
  return intent.value;
}

// Keeps track of the members of a group that an operator may come to adopt.
Task<> note_member(RequestContext& context, const ConsumerGroupHeartbeatRequest& request,
                   const ConsumerGroupHeartbeatResponse& response) {
  const bool look = context.run(request.group, [&](StepContext& step, Group& group) {
    groups::RelayedMember& relayed =
        note_relayed_member(step, group, response.member.value_or(request.member), response.member_epoch);
    if (request.rebalance_timeout != Timeout{-1}) relayed.rebalance_timeout = request.rebalance_timeout;
    return take_description_due(step, group, response.assignment.has_value());
  });
  if (!look) co_return;
  ConsumerGroupDescribeResponse described = co_await describe_upstream_consumers(context, request.group);
  if (described.groups.size() != 1 || described.groups.front().error != Error::none) co_return;
  context.run(request.group, [&](StepContext&, Group& group) {
    note_upstream_description(group, std::move(described.groups.front()));
  });
}

Task<> relay(RequestContext& context, const ConsumerGroupHeartbeatRequest& request) {
  auto response = co_await context.probes.call(request, context.version());
  if (response.error == Error::none && response.member_epoch > 0) co_await note_member(context, request, response);
  // After a release the cluster does not know the member, and clients take its answer for fatal. This answer makes them
  // rejoin.
  const auto was_released = [&](StepContext&, Group& group) {
    if (response.error == Error::group_id_not_found) return group.move.released || group.ownership.pinned_upstream;
    return group.move.released && !group.move.relayed_members.contains(request.member);
  };
  const bool is_unknown = response.error == Error::group_id_not_found || response.error == Error::unknown_member_id;
  if (is_unknown && request.member_epoch != ConsumerGroupHeartbeatRequest::joining &&
      context.run(request.group, was_released)) {
    response = {.error = request.member_epoch > 0 ? Error::fenced_member_epoch : Error::unknown_member_id,
                .message = "The group has moved to the cluster."};
  }
  context.reply(response);
}

Task<ConsumerGroupHeartbeatResponse> answer(RequestContext& context, ConsumerGroupHeartbeatRequest request) {
  const GroupId id = request.group;
  const std::vector<std::string> names = request.topics && request.topics->size() <= groups::max_subscribed_topics
                                             ? groups::as_set(*request.topics)
                                             : std::vector<std::string>{};
  const std::vector<Topic> topics = co_await context.topics.find(names);
  for (const Error error : {Error::topic_authorization_failed, try_again}) {
    if (std::ranges::find(topics, error, &Topic::error) != topics.end()) co_return {.error = error};
  }

  groups::MetadataQuery query =
      context.run(id, [&](StepContext& step, Group& group) { return metadata_query_for(step, group, request); });
  std::erase_if(query.topics, [&](const std::string& name) { return std::ranges::binary_search(names, name); });
  // A member whose subscription is unchanged may use metadata from after its last heartbeat. So it hears of new
  // partitions at most one heartbeat later than from a broker.
  const Instant last = std::exchange(context.last_heartbeat, context.began);
  const bool steady = request.member_epoch > 0 && !request.topics && !request.regex;
  groups::MetadataSnapshot snapshot = co_await look_up(context, id, std::move(query), steady ? last : never);
  add_topics(names, topics, snapshot);

  groups::Joiner joiner{{}, context.version(), std::string(context.client_id()), context.client_host};
  if (request.member.empty()) joiner.random = context.environment.random_uuid();
  co_return context.run(id, [&](StepContext& step, Group& group) {
    return heartbeat(step, group, std::move(request), joiner, snapshot);
  });
}

}  // namespace

Task<> serve(RequestContext& context, ConsumerGroupHeartbeatRequest request) {
  if (!context.has_consumer_protocol) co_await describe_upstream_consumers(context, request.group);
  if (!*context.has_consumer_protocol)
    co_return context.reply(ConsumerGroupHeartbeatResponse{.error = Error::unsupported_version});
  const Responder responder = co_await find_responder(
      context, request.group, intent_of(context, request), Operation::read,
      request.member_epoch == ConsumerGroupHeartbeatRequest::joining ? groups::Arrival::join : groups::Arrival::none);
  if (responder.is_upstream()) co_return co_await relay(context, request);
  if (responder.error != Error::none) co_return context.reply(ConsumerGroupHeartbeatResponse{.error = responder.error});
  context.reply(co_await answer(context, std::move(request)));
}

Task<> serve(RequestContext& context, StreamsGroupHeartbeatRequest request) {
  return leave_to_cluster(context, std::move(request), Intent::convert);
}

Task<> serve(RequestContext& context, ShareGroupHeartbeatRequest request) {
  return leave_to_cluster(context, std::move(request), Intent::create);
}

}  // namespace dogear::coordinator
