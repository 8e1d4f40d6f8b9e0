#include "proxy/groups/takeover.h"

#include <algorithm>

namespace dogear::groups {

using namespace protocol;

namespace {

// The longest session that brokers allow by default.
constexpr std::chrono::minutes visitor_memory{30};

const Visitor* find_visitor(const Group& group, const MemberId& id) {
  const auto found = group.move.visitors.find(id);
  return found == group.move.visitors.end() ? nullptr : &found->second;
}

void import_classic(Turn& turn, Group& group, const DescribeGroupsResponse::Group& upstream) {
  storage::ClassicGroupRecord record{.protocol_type = upstream.protocol_type, .state_time = turn.wall_clock};
  for (const auto& member : upstream.members) {
    const Visitor* visitor = find_visitor(group, member.id);
    if (visitor == nullptr) continue;
    record.generation = std::max(record.generation, visitor->generation);
    record.protocol = upstream.protocol;
    record.leader = member.id;
    record.members.push_back({member.id, member.instance, member.client_id, member.client_host,
                              visitor->rebalance_timeout, visitor->session_timeout, member.metadata,
                              member.assignment});
  }
  ClassicGroup& classic = *group.membership.emplace(ClassicGroup(group.id, record)).classic();
  classic.store(turn);
  classic.start_sessions(turn);
  classic.ask_to_rejoin(turn, "the group has moved to dogear");
}

// A stable group has assigned every partition of its topics, which tells their sizes, and what a pattern matches.
void import_topics(Turn& turn, const ConsumerDescription& upstream, Subscriptions& subscriptions) {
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
  for (const auto& [name, shape] : shapes) subscriptions.set_shape(turn, name, shape);
  for (const auto& [regex, topics] : matches) subscriptions.set_matches(turn, regex, as_set(topics));
}

void import_consumers(Turn& turn, Group& group, const ConsumerDescription& upstream) {
  ConsumerGroup& consumers = *group.membership.emplace(ConsumerGroup(group.id)).consumers();
  consumers.begin(turn, std::max(upstream.epoch, 1));
  import_topics(turn, upstream, consumers.subscriptions());
  for (const auto& from : upstream.members) {
    const Visitor* visitor = find_visitor(group, from.id);
    if (visitor == nullptr) continue;
    ConsumerMember member{from.id,
                          {from.instance, from.rack, from.client_id, from.client_host, as_set(from.topics), from.regex,
                           visitor->rebalance_timeout}};
    if (upstream.assignor != turn.settings.default_assignor()) member.about.assignor = upstream.assignor;
    member.standing = {from.epoch, std::min(from.epoch, visitor->generation)};
    for (const auto& topic : from.assignment.topics) {
      // The cluster does not say since when.
      for (const int32_t index : topic.partitions)
        member.standing.assigned[{topic.id, index}] = member.standing.previous_epoch;
    }
    member.target = partitions_of(member.standing.assigned);
    consumers.restore(turn, member);
  }
  consumers.start_sessions(turn);
  if (consumers.members().size() < upstream.members.size())
    consumers.advance_epoch(turn, "members were left behind on the cluster");
}

}  // namespace

bool UpstreamGroup::has_members() const {
  return consumers ? consumers->state != "Empty" : exists && classic.state != "Empty";
}

Visitor& note_visitor(Turn& turn, Group& group, const MemberId& member, Generation generation) {
  Visitor& visitor = group.move.visitors[member];
  visitor.seen = turn.now;
  visitor.generation = generation;
  return visitor;
}

void forget_old_visitors(Turn& turn, Group& group) {
  std::erase_if(group.move.visitors, [&](const auto& one) { return one.second.seen + visitor_memory < turn.now; });
  if (group.move.visitors.empty()) group.move.sighting.reset();
  if (group.move.released && *group.move.released + visitor_memory < turn.now) group.move.released.reset();
}

bool may_take_over(const Turn& turn, const Group& group, const UpstreamGroup& upstream) {
  if (group.move.takeover == Move::Takeover::unwanted) return false;
  const auto may_go = [&](const auto& member) {
    return group.move.takeover == Move::Takeover::forced || group.move.visitors.contains(member.id);
  };
  if (!upstream.consumers)
    return upstream.classic.state == "Stable" && std::ranges::all_of(upstream.classic.members, may_go);
  const auto& members = upstream.consumers->members;
  return upstream.consumers->state == "Stable" && turn.settings.offers(upstream.consumers->assignor) &&
         std::ranges::all_of(members, may_go) &&
         std::ranges::none_of(members, &ConsumerGroupDescribeResponse::Member::classic);
}

void import_members(Turn& turn, Group& group, const UpstreamGroup& upstream) {
  upstream.consumers ? import_consumers(turn, group, *upstream.consumers)
                     : import_classic(turn, group, upstream.classic);
}

}  // namespace dogear::groups
