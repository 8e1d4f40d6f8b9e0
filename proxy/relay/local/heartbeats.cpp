// The heartbeats of the protocols that came after the classic one. Share and streams groups are the cluster's.
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/consumer/heartbeat.h"
#include "proxy/relay/local/adoption.h"
#include "proxy/relay/local/handlers.h"
#include "proxy/relay/local/lookup.h"
#include "proxy/relay/local/owner.h"
#include "proxy/relay/local/random_uuid.h"

namespace dogear::relay {

using namespace protocol;
using groups::Group;
using groups::Intent;
using groups::Turn;
using Request = ConsumerGroupHeartbeatRequest;
using Response = ConsumerGroupHeartbeatResponse;

namespace {

constexpr std::chrono::seconds sighting_interval{3};

// A local group that is free to change protocol is handed over first.
template <class Heartbeat>
Task<> leave_to_cluster(Local& local, Heartbeat request, Intent intent) {
  const Owner owner = co_await find_owner(local, request.group, intent, Operation::read);
  if (owner.is_upstream()) {
    co_await local.forward();
  } else if (owner.error != Error::none) {
    local.reply(typename Heartbeat::Response{.error = owner.error});
  } else {
    const std::string message = fmt::format("Group {} is of another protocol.", utf8_prefix(request.group.text, 1000));
    local.reply(typename Heartbeat::Response{.error = Error::group_id_not_found, .message = message});
  }
}

// A join that will be refused adopts nothing, and nor does one that needs an assignor which only the brokers have.
Intent intent_of(Local& local, const Request& request) {
  if (request.member_epoch != Request::joining) return Intent::use;
  const auto intent = local.errand.run(request.group, [&](Turn& turn, Group&) {
    const bool valid = groups::check(request, local.version(), turn.settings).error == Error::none;
    return valid && turn.settings.offers(request.assignor.value_or(turn.settings.assignors.front())) ? Intent::claim
                                                                                                     : Intent::use;
  });
  return intent.value;
}

// Keeps track of the members of a group that an operator may come to take over.
Task<> note_member(Local& local, const Request& request, const Response& response) {
  const bool look = local.run(request.group, [&](Turn& turn, Group& group) {
    groups::Visitor& visitor =
        note_visitor(turn, group, response.member.value_or(request.member), response.member_epoch);
    if (request.rebalance_timeout != Timeout{-1}) visitor.rebalance_timeout = request.rebalance_timeout;
    if (group.move.sighting && turn.now < group.move.sighting_due && !response.assignment) return false;
    group.move.sighting_due = turn.now + sighting_interval;
    return true;
  });
  if (!look) co_return;
  ConsumerGroupDescribeResponse described = co_await describe_upstream_consumers(local, request.group);
  if (described.groups.size() != 1 || described.groups.front().error != Error::none) co_return;
  local.run(request.group, [&](Turn&, Group& group) {
    group.move.sighting = std::make_shared<groups::ConsumerDescription>(std::move(described.groups.front()));
  });
}

Task<> relay(Local& local, const Request& request) {
  auto response = co_await local.probes.call(request, local.version());
  if (response.error == Error::none && response.member_epoch > 0) co_await note_member(local, request, response);
  // A member that was released with its group would take the cluster's answer for fatal. This one makes it rejoin.
  if (response.error == Error::group_id_not_found && request.member_epoch != Request::joining &&
      local.run(request.group,
                [](Turn&, Group& group) { return group.move.released || group.ownership.pinned_upstream; })) {
    response = {.error = Error::unknown_member_id, .message = "The group has moved to the cluster."};
  }
  local.reply(response);
}

Task<Response> answer(Local& local, Request request) {
  const GroupId id = request.group;
  const std::vector<std::string> names = request.topics && request.topics->size() <= groups::max_subscribed_topics
                                             ? groups::as_set(*request.topics)
                                             : std::vector<std::string>{};
  const std::vector<Topic> topics = co_await local.topics.find(names);
  for (const Error error : {Error::topic_authorization_failed, try_again}) {
    if (std::ranges::find(topics, error, &Topic::error) != topics.end()) co_return {.error = error};
  }

  groups::Questions questions =
      local.run(id, [&](Turn& turn, Group& group) { return questions_for(turn, group, request); });
  std::erase_if(questions.topics, [&](const std::string& name) { return std::ranges::binary_search(names, name); });
  groups::Findings findings = co_await look_up(local, id, std::move(questions));
  add_topics(names, topics, findings);

  groups::Joiner joiner{{}, local.version(), std::string(local.client_id()), local.client_host};
  if (request.member.empty()) joiner.random = random_uuid();
  co_return local.run(
      id, [&](Turn& turn, Group& group) { return heartbeat(turn, group, std::move(request), joiner, findings); });
}

}  // namespace

Task<> serve(Local& local, Request request) {
  if (!local.has_consumer_protocol) co_await describe_upstream_consumers(local, request.group);
  if (!*local.has_consumer_protocol) co_return local.reply(Response{.error = Error::unsupported_version});
  const Owner owner = co_await find_owner(local, request.group, intent_of(local, request), Operation::read);
  if (owner.is_upstream()) co_return co_await relay(local, request);
  if (owner.error != Error::none) co_return local.reply(Response{.error = owner.error});
  local.reply(co_await answer(local, std::move(request)));
}

Task<> serve(Local& local, StreamsGroupHeartbeatRequest request) {
  return leave_to_cluster(local, std::move(request), Intent::convert);
}

Task<> serve(Local& local, ShareGroupHeartbeatRequest request) {
  return leave_to_cluster(local, std::move(request), Intent::create);
}

}  // namespace dogear::relay
