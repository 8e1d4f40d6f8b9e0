#include "proxy/groups/steering/topic_watch.h"

#include <fmt/core.h>

#include "proxy/groups/common/embedded.h"
#include "proxy/groups/steering/members.h"

namespace dogear::groups {

using namespace std::chrono_literals;

namespace {

constexpr auto watch_interval = 5s;

bool needs_watching(const Group& group) {
  const ClassicGroup& classic = *group.classic();
  return classic.state() == ClassicGroup::State::stable && !classic.has_leader() && !group.withholds_partitions();
}

// The shares tell how many partitions the leader knew of.
void count_assigned(const ClassicGroup& classic, SteeringState& state) {
  std::vector<protocol::NamedPartitions> shares;
  const auto add = [&](const Bytes& share) {
    std::ranges::move(assigned_or_empty(share).named(), std::back_inserter(shares));
  };
  for (const auto& [id, member] : classic.members()) add(member.assignment);
  for (const auto& [key, seat] : state.seats()) add(seat.assignment);
  state.watched.clear();
  state.watched_generation = classic.generation();
  for (const PartitionSet all(std::move(shares)); const auto& [topic, partitions] : all.topics())
    state.watched[topic].assigned = partitions.size();
}

}  // namespace

MetadataQuery topics_to_watch(const StepContext& step, const Group& group, const MemberId& member) {
  const ClassicGroup& classic = *group.classic();
  const ClassicGroup::Member* asking = needs_watching(group) ? classic.members().find(member) : nullptr;
  if (asking == nullptr || asking->drained) return {};
  auto subscription = read_embedded<protocol::SubscribedTopics>(subscription_in(classic, asking->protocols()));
  if (!subscription || subscription->topics.size() > max_subscribed_topics) return {};
  if (group.steering && group.steering->watched_generation == classic.generation()) {
    std::erase_if(subscription->topics, [&](const std::string& name) {
      const auto topic = group.steering->watched.find(name);
      return topic != group.steering->watched.end() && step.now < topic->second.due;
    });
  }
  return {.topics = as_set(std::move(subscription->topics)), .accepts_cached = true};
}

void watch_topics(StepContext& step, Group& group, const MetadataSnapshot& snapshot) {
  if (!needs_watching(group)) return;
  SteeringState& state = group.steer();
  if (state.watched_generation != group.classic()->generation()) count_assigned(*group.classic(), state);
  for (const auto& [name, shape] : snapshot.topics) {
    SteeringState::WatchedTopic& topic = state.watched[name];
    if (step.now < topic.due) continue;
    topic.due = step.now + watch_interval;
    const size_t partitions = shape ? shape->partitions : 0;
    // One answer with too few may be that of a broker that lags.
    const bool was_smaller = std::exchange(topic.seen_smaller, partitions < topic.assigned);
    if (partitions > topic.assigned || (was_smaller && topic.seen_smaller)) {
      return group.classic()->ask_to_rejoin(
          step, fmt::format("topic {} has {} partitions, and {} are assigned", protocol::quoted_start(name), partitions,
                            topic.assigned));
    }
  }
}

}  // namespace dogear::groups
