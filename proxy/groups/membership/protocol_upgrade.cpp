#include "proxy/groups/membership/protocol_upgrade.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/common/embedded.h"
#include "proxy/groups/common/sizes.h"
#include "proxy/groups/steering/consumer_steering.h"
#include "proxy/groups/steering/upkeep.h"

namespace dogear::groups {

using namespace protocol;
using About = storage::ConsumerMemberRecord;

namespace {

// Members' subscriptions and assignments are read under the group's lock, at every attempt.
bool too_large_to_upgrade(const ClassicGroup& classic) {
  constexpr size_t max_of_a_member = size_t{1} << 20;
  constexpr size_t most = size_t{16} << 20;
  size_t total = 0;
  for (const auto& [id, member] : classic.members()) {
    size_t largest = 0;
    for (const auto& protocol : member.protocols()) largest = std::max(largest, protocol.metadata.data.size());
    if (largest + member.assignment.data.size() > max_of_a_member) return true;
    total += largest + member.assignment.data.size();
  }
  return total > most || 3 * classic.size() * classic.id().text.size() > max_repeated_id_bytes;
}

// Until the first rebalance has ended there is no protocol, and each member's first choice stands in.
std::optional<ConsumerSubscription> subscription_of(const ClassicGroup& classic, const ClassicMembers::Member& member) {
  const Bytes chosen = member.metadata(classic.protocol().value_or(""));
  return read_embedded<ConsumerSubscription>(chosen.data.empty() ? member.protocols().front().metadata : chosen);
}

std::optional<ConsumerAssignment> assignment_of(const ClassicMembers::Member& member) {
  return member.assignment.data.empty() ? ConsumerAssignment{} : read_embedded<ConsumerAssignment>(member.assignment);
}

// Null if there are too many. Each becomes a record, whether or not there is such a topic.
std::optional<std::set<std::string>> topics_to_upgrade(const ClassicGroup& classic) {
  if (too_large_to_upgrade(classic)) return std::nullopt;
  std::set<std::string> topics;
  for (const auto& [id, member] : classic.members()) {
    const auto subscription = subscription_of(classic, member).value_or(ConsumerSubscription{});
    const auto assignment = assignment_of(member).value_or(ConsumerAssignment{});
    topics.insert(subscription.topics.begin(), subscription.topics.end());
    for (const NamedPartitions& topic : subscription.owned) topics.insert(topic.name);
    for (const NamedPartitions& topic : assignment.topics) topics.insert(topic.name);
    if (topics.size() > max_subscribed_topics || topics.size() * classic.id().text.size() > max_repeated_id_bytes)
      return std::nullopt;
  }
  return topics;
}

// In the version that the classic member speaks.
Bytes encoded_assignment(const Subscriptions& known, const ConsumerMember& member) {
  const auto subscription = read_embedded<ConsumerSubscription>(member.about.classic()->protocols.front().metadata);
  const int16_t version = std::min(subscription ? subscription->version : int16_t{0}, ConsumerSubscription::newest);
  return {encode(ConsumerAssignment{version, known.by_name(partitions_of(member.assignment.assigned))}, {})};
}

About with_subscription(About about, const ConsumerSubscription& subscription, About::Classic classic) {
  if (subscription.rack && !subscription.rack->empty()) about.rack = subscription.rack;
  about.topics = as_set(subscription.topics);
  about.regex = "";
  about.classic_tag = std::move(classic);
  return about;
}

// The upgrading member may not be allowed to see a topic that others own. It goes by a made-up id, and no partitions
// to assign, until one of them asks.
void guess_hidden_topics(StepContext& step, const ClassicGroup& classic, const MetadataSnapshot& snapshot,
                         Subscriptions& known) {
  uint64_t guesses = 0;
  for (const std::string& name : topics_of_members(classic)) {
    if (snapshot.topics.contains(name)) continue;
    TopicShape shape{.guessed = true};
    encode(++guesses, {}).copy(shape.id.bytes.data(), sizeof guesses);
    known.set_shape(step, name, shape);
  }
}

// A cooperative consumer owns what it last said it did until it rejoins, whatever it has been assigned since.
std::vector<ConsumerMember> converted_members(const ClassicGroup& classic, const Subscriptions& known) {
  const Generation generation = classic.generation();
  std::vector<ConsumerMember> members;
  std::set<Partition> taken;
  for (const auto& [id, from] : classic.members()) {
    const About about{.instance = from.instance,
                      .client_id = from.client_id,
                      .client_host = from.client_host,
                      .rebalance_timeout = from.rebalance_timeout};
    ConsumerMember& member = members.emplace_back(
        id, with_subscription(about, *subscription_of(classic, from), {from.session_timeout, from.protocols()}));
    member.assignment = {generation, generation};
    for (const Partition& one : known.by_id(assignment_of(from)->topics)) {
      if (taken.insert(one).second) member.assignment.assigned[one] = generation;
    }
    member.target = partitions_of(member.assignment.assigned);
  }
  for (auto member = members.begin(); const auto& [id, from] : classic.members()) {
    CurrentAssignment& assignment = (member++)->assignment;
    for (const Partition& one : known.by_id(subscription_of(classic, from)->owned)) {
      if (taken.insert(one).second) assignment.revoking[one] = generation;
    }
    if (!assignment.revoking.empty()) assignment.state = CurrentAssignment::State::revoking;
  }
  return members;
}

bool takes_a_place(const ClassicGroup& classic, const ConsumerGroupHeartbeatRequest& request) {
  return std::ranges::any_of(classic.members(), [&](const auto& one) {
    return one.first == request.member || (request.instance && one.second.instance == request.instance);
  });
}

// A stable classic group may have some: it is paused, a topic has grown, or a cooperative round is still to come.
bool has_unassigned_partitions(const ConsumerGroup& consumers) {
  std::set<Partition> assigned;
  std::set<const TopicShape*> topics;
  for (const auto& [id, member] : consumers.members()) {
    assigned.insert(member.target.begin(), member.target.end());
    for (const TopicShape* shape : consumers.subscriptions().shapes_of(member.about)) topics.insert(shape);
  }
  for (const TopicShape* shape : topics) {
    for (int32_t index = 0; index < shape->partitions; ++index) {
      if (!assigned.contains(Partition{shape->id, index})) return true;
    }
  }
  return false;
}

bool may_downgrade(const StepContext& step, const ConsumerGroup& consumers) {
  const size_t size = consumers.members().size();
  return step.settings.allows_downgrade && size > 0 && consumers.classic_members() == size &&
         size <= step.settings.max_group_size && consumers.bytes() <= max_classic_group_bytes;
}

// `rebalance` is why the members must rejoin, or empty if they have what they should.
void downgrade(StepContext& step, Group& group, std::string_view rebalance) {
  const ConsumerGroup& consumers = *group.consumers();
  ClassicMembers members;
  for (const auto& [id, from] : consumers.members()) {
    ClassicMembers::Member& member = members.add(id, from.about.instance);
    member.client_id = from.about.client_id;
    member.client_host = from.about.client_host;
    member.session_timeout = from.about.classic()->session_timeout;
    member.rebalance_timeout = from.about.rebalance_timeout;
    member.assignment = encoded_assignment(consumers.subscriptions(), from);
    members.set_protocols(member, from.about.classic()->protocols);
  }
  const Generation generation = consumers.epoch();
  consumers.erase(step);
  group.note(step, "only classic members are left, so it is a classic group again");
  ClassicGroup& classic =
      *group.membership.emplace(ClassicGroup(group.id, generation, std::move(members), step.wall_clock)).classic();
  if (group.holds_members()) classic.hold_joins();
  const bool was_steered = follow_change_of_protocol(step, group);
  classic.finish_downgrade(step, group.withholds_partitions() || was_steered ? "partitions are withheld" : rebalance);
}

std::expected<ConsumerMember*, Error> identify_classic(ConsumerGroup& consumers, const auto& request) {
  const auto member = consumers.identify(request.member, request.instance);
  if (!member) return member;
  if (!(*member)->classic()) return std::unexpected(Error::unknown_member_id);
  if ((*member)->assignment.epoch != request.generation) return std::unexpected(Error::illegal_generation);
  return member;
}

Error ask_to_rejoin(const StepContext& step, ConsumerGroup& consumers, ConsumerMember& member) {
  if (member.rejoin_deadline == never)
    member.rejoin_deadline = consumers.deadline_in(step, member.about.rebalance_timeout);
  return Error::rebalance_in_progress;
}

Error obstacle_to_join(const StepContext& step, ConsumerGroup& consumers, const JoinGroupRequest& request) {
  if (!step.settings.allows_upgrade && !step.settings.allows_downgrade) return Error::inconsistent_group_protocol;
  if (!consumers.has_room_for(step, request.member, request.instance)) return Error::group_max_size_reached;
  const auto shared = [&](const auto& protocol) { return consumers.all_classic_members_support(protocol.name); };
  if (request.protocol_type != consumer_protocol_type || std::ranges::none_of(request.protocols, shared)) {
    return Error::inconsistent_group_protocol;
  }
  if (!request.instance || request.member.empty()) return Error::none;
  const auto member = consumers.identify(request.member, request.instance);
  return member ? Error::none : member.error();
}

}  // namespace

std::vector<std::string> topics_of_members(const ClassicGroup& classic) {
  const auto topics = classic.protocol_type() == consumer_protocol_type ? topics_to_upgrade(classic) : std::nullopt;
  return topics ? std::vector(topics->begin(), topics->end()) : std::vector<std::string>{};
}

std::optional<ConsumerGroupHeartbeatResponse> obstacle_to_upgrade(const StepContext& step, const Group& group,
                                                                  const ConsumerGroupHeartbeatRequest& request) {
  if (!group.has_members()) return std::nullopt;
  const ClassicGroup& classic = *group.classic();
  const auto because = [](std::string_view why, Error error = Error::group_id_not_found) {
    return ConsumerGroupHeartbeatResponse{.error = error,
                                          .message = fmt::format("The classic group cannot be upgraded: {}.", why)};
  };
  if (!step.settings.allows_upgrade) return because("group.consumer.migration.policy forbids it");
  if (classic.protocol_type() != consumer_protocol_type) return because("its members are not consumers");
  if (classic.size() > step.settings.max_consumers()) return because("it is over group.consumer.max.size");
  if (!topics_to_upgrade(classic)) return because("its subscriptions and assignments are too large");
  for (const auto& [id, member] : classic.members()) {
    const auto assignment = assignment_of(member);
    if (!assignment || !subscription_of(classic, member))
      return because("a subscription or an assignment is malformed");
    if (assignment->user_data && !assignment->user_data->data.empty())
      return because("its assignor has data of its own");
  }
  if (classic.size() < step.settings.max_consumers() || takes_a_place(classic, request)) return std::nullopt;
  return because("it would be over group.consumer.max.size", Error::group_max_size_reached);
}

ConsumerGroup& upgrade(StepContext& step, Group& group, const ConsumerGroupHeartbeatRequest& request,
                       const MetadataSnapshot& snapshot) {
  ConsumerGroup consumers(group.id);
  ClassicGroup* classic = group.classic();
  const bool running = classic != nullptr && classic->size() > 0;
  if (classic != nullptr) group.membership->erase(step);
  consumers.begin(step, running ? std::max(classic->generation(), 1) : 1);
  if (running) {
    group.note(step, "a member speaks the consumer protocol, so it is a consumer group now");
    classic->turn_away_requests(step);
    consumers.subscriptions().learn_topics(step, snapshot);
    guess_hidden_topics(step, *classic, snapshot, consumers.subscriptions());
    for (const ConsumerMember& member : converted_members(*classic, consumers.subscriptions()))
      consumers.restore(step, member);
    consumers.start_sessions(step);
    if (classic->state() != ClassicGroup::State::stable) {
      consumers.advance_epoch(step, "it was rebalancing as a classic group");
    } else if (takes_a_place(*classic, request) && has_unassigned_partitions(consumers)) {
      // Unlike an added member, one that takes another's place brings no new assignment.
      consumers.advance_epoch(step, "it had unassigned partitions as a classic group");
    }
  }
  consumers.hold(group.withholds_partitions());
  ConsumerGroup& upgraded = *group.membership.emplace(std::move(consumers)).consumers();
  if (follow_change_of_protocol(step, group) && running) upgraded.advance_epoch(step, "partitions were withheld");
  return upgraded;
}

void after_departures(StepContext& step, Group& group, std::string_view reason) {
  ConsumerGroup& consumers = *group.consumers();
  if (may_downgrade(step, consumers)) {
    downgrade(step, group, reason);
  } else {
    consumers.advance_epoch(step, reason);
  }
}

namespace mixed {

MetadataQuery metadata_query_for(const StepContext& step, const ConsumerGroup& consumers,
                                 const JoinGroupRequest& request) {
  const auto subscription = request.protocols.empty()
                                ? std::nullopt
                                : read_embedded<ConsumerSubscription>(request.protocols.front().metadata);
  if (!subscription || subscription->topics.size() > max_subscribed_topics) return {};
  return consumers.query(step, request.member, with_subscription({}, *subscription, {}));
}

JoinGroupResponse join(StepContext& step, Group& group, const JoinGroupRequest& request, const Joiner& joiner,
                       const MetadataSnapshot& snapshot) {
  ConsumerGroup& consumers = *group.consumers();
  if (const Error error = obstacle_to_join(step, consumers, request); error != Error::none) return {.error = error};
  const MemberId id = request.member.empty() ? short_member_id(joiner.random) : request.member;
  if (request.member.empty() && !request.instance && joiner.version >= 4)
    return {.error = Error::member_id_required, .member = id};
  const auto subscription = read_embedded<ConsumerSubscription>(request.protocols.front().metadata);
  if (!subscription || subscription->topics.size() > max_subscribed_topics)
    return {.error = Error::inconsistent_group_protocol};

  const ConsumerMember* earlier = request.instance ? consumers.find(*request.instance) : nullptr;
  const bool rolls_back = earlier != nullptr && !earlier->classic();
  if (earlier == nullptr) earlier = consumers.find(id);
  About about = with_subscription(earlier != nullptr ? earlier->about : About{}, *subscription,
                                  {request.session_timeout, request.protocols});
  if (request.instance) about.instance = request.instance;
  about.rebalance_timeout = joiner.version == 0 ? request.session_timeout : request.rebalance_timeout;
  about.client_id = joiner.client_id;
  about.client_host = joiner.client_host;
  if (!consumers.can_store(id, about, snapshot)) return {.error = too_large};
  ConsumerMember& member = consumers.enrol(step, id, request.member.empty() ? request.instance : std::nullopt);
  ConsumerSteering steering(step, group);
  steering.update(member, std::move(about), snapshot);

  const bool downgrading = rolls_back && may_downgrade(step, consumers);
  if (!downgrading) consumers.assign_if_due(step);
  if (!downgrading || consumers.epoch() == consumers.target_epoch())
    steering.reconcile(member, consumers.subscriptions().by_id(subscription->owned));
  consumers.restart_session(step, member);
  member.revoke_deadline = member.rejoin_deadline = never;
  member.sync_deadline = consumers.deadline_in(step, member.about.rebalance_timeout);
  const JoinGroupResponse response{.generation = member.assignment.epoch,
                                   .protocol_type = std::string(consumer_protocol_type),
                                   .protocol = request.protocols.front().name,
                                   .member = id};
  if (downgrading)
    downgrade(step, group,
              consumers.state_name() == "Stable" && !consumers.held() ? "" : "its assignment was not final");
  return response;
}

SyncGroupResponse sync(StepContext& step, ConsumerGroup& consumers, const SyncGroupRequest& request) {
  const auto found = identify_classic(consumers, request);
  if (!found) return {.error = found.error()};
  ConsumerMember& member = **found;
  const std::string& protocol = member.about.classic()->protocols.front().name;
  if (request.protocol_type.value_or(std::string(consumer_protocol_type)) != consumer_protocol_type ||
      request.protocol.value_or(protocol) != protocol) {
    return {.error = Error::inconsistent_group_protocol};
  }
  if (member.assignment.epoch != consumers.target_epoch() &&
      member.assignment.state != CurrentAssignment::State::revoking) {
    return {.error = ask_to_rejoin(step, consumers, member)};
  }
  member.sync_deadline = never;
  consumers.restart_session(step, member);
  return {.protocol_type = request.protocol_type,
          .protocol = request.protocol,
          .assignment = encoded_assignment(consumers.subscriptions(), member)};
}

Error heartbeat(StepContext& step, Group& group, const HeartbeatRequest& request) {
  ConsumerGroup& consumers = *group.consumers();
  const auto member = identify_classic(consumers, request);
  if (!member) return member.error();
  consumers.restart_session(step, **member);
  // If there are members of the consumer protocol, their heartbeats run the assignor.
  if (consumers.classic_members() == consumers.members().size()) consumers.assign_if_due(step);
  ConsumerSteering(step, group).refresh_withheld(**member);
  return consumers.has_change_for(**member) ? ask_to_rejoin(step, consumers, **member) : Error::none;
}

LeaveGroupResponse leave(StepContext& step, Group& group, const LeaveGroupRequest& request, std::string_view how) {
  ConsumerGroup& consumers = *group.consumers();
  LeaveGroupResponse response;
  std::map<MemberId, std::string> leavers;
  for (const auto& leaver : request.members) {
    // An operator removes a static member by its instance id alone.
    const ConsumerMember* named = leaver.id.empty() && leaver.instance ? consumers.find(*leaver.instance) : nullptr;
    const auto member = consumers.identify(named != nullptr ? named->id : leaver.id, leaver.instance);
    response.members.push_back({leaver.id, leaver.instance, member ? Error::none : member.error()});
    if (member) leavers[(*member)->id] = with_reason(how, leaver.reason);
  }
  for (const auto& [id, reason] : leavers) consumers.remove(step, *consumers.find(id), reason);
  if (!leavers.empty()) after_departures(step, group, "a member left");
  return response;
}

}  // namespace mixed

}  // namespace dogear::groups
