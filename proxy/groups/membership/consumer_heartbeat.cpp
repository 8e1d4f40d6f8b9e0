#include "proxy/groups/membership/consumer_heartbeat.h"

#include <algorithm>

#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/groups/common/sizes.h"
#include "proxy/groups/membership/member_requests.h"
#include "proxy/groups/membership/pause_and_fence.h"
#include "proxy/groups/membership/protocol_upgrade.h"
#include "proxy/groups/steering/consumer_steering.h"

namespace dogear::groups {

using namespace protocol;
using Request = ConsumerGroupHeartbeatRequest;
using Response = ConsumerGroupHeartbeatResponse;
using About = storage::ConsumerMemberRecord;

namespace {

Response refusal(Error error, std::string message) { return {.error = error, .message = std::move(message)}; }

// By Java's idea of white space.
bool blank(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char one) { return one <= ' '; });
}

const char* fault_of(const Request& request, Version version) {
  const int32_t epoch = request.member_epoch;
  if ((version >= 1 || epoch > 0 || epoch == Request::leaving) && blank(request.member.text))
    return "The member id is empty.";
  if (blank(request.group.text)) return "The group id is empty.";
  if (request.instance && blank(request.instance->text)) return "The instance id is empty.";
  if (request.rack && blank(*request.rack)) return "The rack is empty.";
  if (request.topics && request.topics->size() > max_subscribed_topics)
    return "The member subscribes to too many topics.";
  if (epoch == Request::leaving_for_a_while && !request.instance) return "Only a static member can leave for a while.";
  if (epoch < Request::leaving_for_a_while) return "The member epoch is below -2.";
  if (epoch != Request::joining) return nullptr;
  if (request.rebalance_timeout == Timeout{-1}) return "A joining member must give its rebalance timeout.";
  if (!request.owned || !request.owned->empty()) return "A joining member must give an empty list of partitions.";
  return request.topics || request.regex ? nullptr : "A joining member must give topics or a regular expression.";
}

// What the request leaves out stays as it was.
About updated(About about, const Request& request) {
  if (request.instance) about.instance = request.instance;
  if (request.rack) about.rack = request.rack;
  if (request.rebalance_timeout != Timeout{-1}) about.rebalance_timeout = request.rebalance_timeout;
  if (request.assignor) about.assignor = request.assignor;
  if (request.regex) about.regex = request.regex;
  if (request.topics) about.topics = as_set(*request.topics);
  about.classic_tag.reset();
  return about;
}

// A member whose last reply was lost may use the epoch before, if it owns nothing that has since been taken away.
bool has_valid_epoch(const CurrentAssignment& assignment, const Request& request) {
  if (request.member_epoch == assignment.epoch) return true;
  if (request.member_epoch > assignment.epoch || request.member_epoch != assignment.previous_epoch || !request.owned)
    return false;
  return std::ranges::all_of(*request.owned, [&](const TopicPartitions& owned) {
    const auto first = assignment.assigned.lower_bound({owned.topic, 0});
    return first != assignment.assigned.end() && first->first.topic == owned.topic &&
           std::ranges::all_of(owned.partitions,
                               [&](int32_t index) { return assignment.assigned.contains({owned.topic, index}); });
  });
}

Response unidentified(Error error) {
  return refusal(error, error == Error::unknown_member_id ? "The group has no such member."
                                                          : "Another member has the instance id.");
}

// More clients rejoin after this than after being told that they are unknown.
Response removed_by_operator() {
  return refusal(Error::fenced_member_epoch, "An operator has changed the offsets. The member must rejoin.");
}

Response leave(StepContext& step, Group& group, ConsumerGroup& consumers, const Request& request) {
  const auto member = consumers.identify(request.member, request.instance);
  if (!member) return unidentified(member.error());
  if (request.member_epoch == Request::leaving_for_a_while) {
    consumers.leave_temporarily(step, **member);
  } else if (const ConsumerSteering steering(step, group);
             consumers.depart(step, **member, "it left", GroupEvent::Role::departure, steering.keeps_seat())) {
    after_departures(step, group, "a member left");
  }
  return {.member = request.member, .member_epoch = request.member_epoch};
}

// Why the request cannot go on. Nothing has been changed yet.
std::optional<Response> obstacle(const StepContext& step, ConsumerGroup& consumers, const Request& request) {
  if (!consumers.has_room_for(step, request.member, request.instance)) {
    return refusal(Error::group_max_size_reached,
                   fmt::format("The group is full, with {} members.", consumers.members().size()));
  }
  if (request.member_epoch == Request::joining) {
    const ConsumerMember* earlier = request.instance ? consumers.find(*request.instance) : nullptr;
    if (earlier == nullptr || earlier->classic() || earlier->assignment.epoch == Request::leaving_for_a_while)
      return std::nullopt;
    return refusal(Error::unreleased_instance_id, "The member that has the instance id has not left.");
  }
  const auto member = consumers.identify(request.member, request.instance);
  if (!member) return unidentified(member.error());
  if (has_valid_epoch((*member)->assignment, request)) return std::nullopt;
  return refusal(Error::fenced_member_epoch,
                 fmt::format("The member's epoch is {}, not {}. It must give up its partitions and rejoin.",
                             (*member)->assignment.epoch, request.member_epoch));
}

// Decoding has replaced bad text wherever the result fits the wire.
bool has_storable_text(const Request& request) {
  return is_utf8(request.member.text) && (!request.instance || is_utf8(request.instance->text)) &&
         is_utf8(request.rack.value_or("")) && is_utf8(request.regex.value_or("")) &&
         (!request.topics || std::ranges::all_of(*request.topics, is_utf8));
}

// What the member will be once the request is served.
About about_after(ConsumerGroup* consumers, const Request& request, const Joiner& joiner) {
  const ConsumerMember* earlier = nullptr;
  if (consumers != nullptr && request.instance) earlier = consumers->find(*request.instance);
  if (consumers != nullptr && earlier == nullptr) earlier = consumers->find(request.member);
  About about = updated(earlier != nullptr ? earlier->about : About{}, request);
  about.client_id = joiner.client_id;
  about.client_host = joiner.client_host;
  return about;
}

Response serve(StepContext& step, Group& group, const Request& request, const std::optional<Partitions>& owned,
               About about, const MetadataSnapshot& snapshot) {
  ConsumerGroup& consumers = *group.consumers();
  ConsumerSteering steering(step, group);
  const bool joining = request.member_epoch == Request::joining;
  ConsumerMember& member =
      joining ? consumers.enrol(step, request.member, request.instance) : *consumers.find(request.member);
  const Partitions before = partitions_of(member.assignment.assigned);
  member.rejoin_deadline = member.sync_deadline = never;
  steering.update(member, std::move(about), snapshot);
  consumers.assign_if_due(step);
  const bool expects_change = steering.reconcile(member, owned);
  consumers.restart_session(step, member);
  if (remove_if_stuck(step, group, request.member)) return removed_by_operator();

  Response response{
      .member = member.id,
      .member_epoch = member.assignment.epoch,
      .heartbeat_interval = std::chrono::duration_cast<Timeout>(consumers.heartbeat_interval(step, expects_change))};
  // After an error a client sends every field, and must be told everything too.
  const bool full = request.rebalance_timeout != Timeout{-1} && (request.topics || request.regex) && request.owned;
  if (const Partitions assigned = partitions_of(member.assignment.assigned); full || assigned != before) {
    response.assignment = Response::Assignment{by_topic(assigned)};
  }
  return response;
}

}  // namespace

Response check(const Request& request, Version version, const Settings& settings) {
  if (const char* fault = fault_of(request, version)) return refusal(Error::invalid_request, fault);
  if (!request.assignor || settings.offers(*request.assignor)) return {};
  return refusal(Error::unsupported_assignor,
                 fmt::format("There is no assignor {}.", protocol::quoted_start(*request.assignor)));
}

MetadataQuery metadata_query_for(const StepContext& step, const Group& group, const Request& request) {
  if (request.member_epoch < 0) return {};
  const ConsumerGroup* consumers = group.consumers();
  MetadataQuery query{.regex = request.regex.value_or(""), .settings = true};
  if (consumers != nullptr) {
    const ConsumerMember* known = consumers->find(request.member);
    if (known == nullptr && request.member_epoch != Request::joining) return {};
    query = consumers->query(step, request.member, updated(known != nullptr ? known->about : About{}, request));
  } else if (request.member_epoch != Request::joining) {
    return {};
  } else if (group.classic() != nullptr) {
    query.topics = topics_of_members(*group.classic());
  }
  return query;
}

Response heartbeat(StepContext& step, Group& group, Request request, Joiner joiner, const MetadataSnapshot& snapshot) {
  if (!group.takes_changes()) return {.error = Error::not_coordinator};
  if (Response wrong = check(request, joiner.version, step.settings); wrong.error != Error::none) return wrong;
  ConsumerGroup* consumers = group.consumers();
  if (consumers == nullptr && request.member_epoch != Request::joining) {
    return refusal(Error::group_id_not_found,
                   group.membership ? "The group is not a consumer group." : "There is no such group.");
  }
  if (request.member_epoch < 0) return leave(step, group, *consumers, request);

  if (request.member.empty()) request.member = short_member_id(joiner.random);

  const auto refused =
      consumers != nullptr ? obstacle(step, *consumers, request) : obstacle_to_upgrade(step, group, request);
  if (refused && refused->error == Error::unknown_member_id && is_fenced(step, group, request.member))
    return removed_by_operator();
  if (refused) return *refused;
  if (!make_utf8(joiner.client_id) || !has_storable_text(request)) return {.error = too_large};
  if (!snapshot.regex_error.empty()) {
    return refusal(Error::invalid_regular_expression,
                   "The regular expression is invalid: " + valid_utf8(utf8_prefix(snapshot.regex_error, 1000)));
  }
  About about = about_after(consumers, request, joiner);
  if (consumers != nullptr ? !consumers->can_store(request.member, about, snapshot)
                           : !ConsumerGroup(group.id).can_store(request.member, about, snapshot)) {
    return refusal(too_large, "The subscription is too large to store.");
  }
  const auto owned = request.owned ? std::optional{partitions_of(*request.owned)} : std::nullopt;
  if (consumers == nullptr) {
    consumers = &upgrade(step, group, request, snapshot);
    about = about_after(consumers, request, joiner);  // it may take a classic member's place
  }
  return serve(step, group, request, owned, std::move(about), snapshot);
}

}  // namespace dogear::groups
