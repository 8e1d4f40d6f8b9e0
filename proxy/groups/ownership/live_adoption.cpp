#include "proxy/groups/ownership/live_adoption.h"

#include <algorithm>

namespace dogear::groups {

using namespace protocol;

namespace {

// The longest session that brokers allow by default.
constexpr std::chrono::minutes relayed_member_age{30};

const RelayedMember* find_relayed_member(const Group& group, const MemberId& id) {
  const auto found = group.move.relayed_members.find(id);
  return found == group.move.relayed_members.end() ? nullptr : &found->second;
}

void import_classic(StepContext& step, Group& group, const DescribeGroupsResponse::Group& upstream) {
  storage::ClassicGroupRecord record{.protocol_type = upstream.protocol_type, .state_time = step.wall_clock};
  for (const auto& member : upstream.members) {
    const RelayedMember* relayed = find_relayed_member(group, member.id);
    if (relayed == nullptr) continue;
    record.generation = std::max(record.generation, relayed->generation);
    record.protocol = upstream.protocol;
    record.leader = member.id;
    record.members.push_back({member.id, member.instance, member.client_id, member.client_host,
                              relayed->rebalance_timeout, relayed->session_timeout, member.metadata,
                              member.assignment});
  }
  ClassicGroup& classic = *group.membership.emplace(ClassicGroup(group.id, record)).classic();
  classic.store(step);
  classic.start_sessions(step);
  classic.ask_to_rejoin(step, "the group has moved to dogear");
}

// A stable group has assigned every partition of its topics, which tells their sizes, and what a pattern matches.
void import_topics(StepContext& step, const ConsumerDescription& upstream, Subscriptions& subscriptions) {
  std::map<std::string, TopicShape> shapes;
  std::map<std::string, std::vector<std::string>> matches;
  for (const auto& member : upstream.members) {
    for (const auto& topic : member.assignment.topics) {
      TopicShape& shape = shapes.try_emplace(topic.name, topic.id).first->second;
      for (const int32_t index : topic.partitions) shape.partitions = std::max(shape.partitions, index + 1);
      const bool by_name = std::ranges::find(member.topics, topic.name) != member.topics.end();
      if (!by_name && member.regex && !member.regex->empty()) matches[*member.regex].push_back(topic.name);
    }
  }
  for (const auto& [name, shape] : shapes) subscriptions.set_shape(step, name, shape);
  for (const auto& [regex, topics] : matches) subscriptions.set_matches(step, regex, as_set(topics));
}

void import_consumers(StepContext& step, Group& group, const ConsumerDescription& upstream) {
  ConsumerGroup& consumers = *group.membership.emplace(ConsumerGroup(group.id)).consumers();
  consumers.begin(step, std::max(upstream.epoch, 1));
  import_topics(step, upstream, consumers.subscriptions());
  for (const auto& from : upstream.members) {
    const RelayedMember* relayed = find_relayed_member(group, from.id);
    if (relayed == nullptr) continue;
    ConsumerMember member{from.id,
                          {from.instance, from.rack, from.client_id, from.client_host, as_set(from.topics), from.regex,
                           relayed->rebalance_timeout}};
    if (upstream.assignor != step.settings.default_assignor()) member.about.assignor = upstream.assignor;
    member.assignment = {from.epoch, std::min(from.epoch, relayed->generation)};
    for (const auto& topic : from.assignment.topics) {
      // The cluster does not say since when.
      for (const int32_t index : topic.partitions)
        member.assignment.assigned[{topic.id, index}] = member.assignment.previous_epoch;
    }
    member.target = partitions_of(member.assignment.assigned);
    consumers.restore(step, member);
  }
  consumers.start_sessions(step);
  if (consumers.members().size() < upstream.members.size())
    consumers.advance_epoch(step, "members were left behind on the cluster");
}

}  // namespace

bool UpstreamGroup::has_members() const {
  return consumers ? consumers->state != "Empty" : exists && classic.state != "Empty";
}

RelayedMember& note_relayed_member(StepContext& step, Group& group, const MemberId& member, Generation generation) {
  RelayedMember& relayed = group.move.relayed_members[member];
  relayed.seen = step.now;
  relayed.generation = generation;
  return relayed;
}

void forget_relayed_members(StepContext& step, Group& group) {
  std::erase_if(group.move.relayed_members,
                [&](const auto& one) { return one.second.seen + relayed_member_age < step.now; });
  if (group.move.relayed_members.empty()) group.move.upstream_description.reset();
  if (group.move.released && *group.move.released + relayed_member_age < step.now) group.move.released.reset();
}

bool take_description_due(const StepContext& step, Group& group, bool assignment_changed) {
  constexpr std::chrono::seconds interval{3};
  if (group.move.upstream_description && step.now < group.move.description_due && !assignment_changed) return false;
  group.move.description_due = step.now + interval;
  return true;
}

void note_upstream_description(Group& group, std::optional<ConsumerDescription> description) {
  group.move.upstream_description =
      description ? std::make_shared<ConsumerDescription>(std::move(*description)) : nullptr;
}

void request_live_adoption(Group& group, Move::LiveAdoption how) {
  group.move.live_adoption = group.local() ? Move::LiveAdoption::unwanted : how;
}

bool may_adopt_live(const StepContext& step, const Group& group, const UpstreamGroup& upstream) {
  if (group.move.live_adoption == Move::LiveAdoption::unwanted) return false;
  const auto may_go = [&](const auto& member) {
    return group.move.live_adoption == Move::LiveAdoption::forced || group.move.relayed_members.contains(member.id);
  };
  // A member that has only been given its id is in no description, yet would keep the cluster's group from becoming
  // empty.
  const auto is_joining = [&](const auto& one) {
    return one.second.generation < 0 && step.now < one.second.seen + one.second.session_timeout;
  };
  if (!upstream.consumers)
    return upstream.classic.state == "Stable" && std::ranges::none_of(group.move.relayed_members, is_joining) &&
           std::ranges::all_of(upstream.classic.members, may_go);
  const auto& members = upstream.consumers->members;
  return upstream.consumers->state == "Stable" && step.settings.offers(upstream.consumers->assignor) &&
         std::ranges::all_of(members, may_go) &&
         std::ranges::none_of(members, &ConsumerGroupDescribeResponse::Member::classic);
}

void import_members(StepContext& step, Group& group, const UpstreamGroup& upstream) {
  if (upstream.consumers) return import_consumers(step, group, *upstream.consumers);
  import_classic(step, group, upstream.classic);
}

}  // namespace dogear::groups
