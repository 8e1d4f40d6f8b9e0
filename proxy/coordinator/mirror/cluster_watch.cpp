#include "proxy/coordinator/mirror/cluster_watch.h"

#include <set>

#include "proxy/groups/membership/broker_outage.h"
#include "proxy/groups/mirror/mirror_rules.h"
#include "proxy/groups/offsets/removal.h"

namespace dogear::coordinator {

using namespace groups;

cluster::Result<std::set<GroupId>> groups_with_members(cluster::Cluster& cluster) {
  if (const auto same_cluster = cluster.check_cluster(); !same_cluster) return std::unexpected(same_cluster.error());
  const auto listed = cluster.list_groups(cluster::Listing::with_members);
  if (!listed) return std::unexpected(listed.error());
  std::set<GroupId> running;
  for (const cluster::ListedGroup& theirs : *listed) {
    if (theirs.has_members()) running.insert(theirs.id);
  }
  return running;
}

void look_for_members(const ShardAccess& access, cluster::Cluster& cluster) {
  const Instant asked = access.environment().now();
  for (const GroupId& id : groups_with_members(cluster).value_or(std::set<GroupId>{}))
    access.run_if_here(id, [&](StepContext& step, Group& group) { note_upstream_members(step, group, asked); });
}

void look_for_deleted_topics(const ShardAccess& access, cluster::Cluster& cluster, ClusterTopics& topics) {
  std::set<std::string> names;
  std::map<std::string, Uuid> ids;
  bool several_ids = false;  // of one name
  access.look_at_all([&](const Group& group) {
    several_ids |= group.offsets.may_mix_topic_ids();
    for (const auto& [name, offsets] : group.offsets.topics())
      several_ids |= ids.try_emplace(name, offsets.front().topic_id()).first->second != offsets.front().topic_id();
  });
  for (const auto& [name, id] : ids) names.insert(names.end(), name);
  const Timestamp asked = access.environment().wall_clock();
  topics.keep_only(names);
  const cluster::Result<TopicStates> states = topics.ask(names);
  if (!states) return;
  const auto is_intact = [&](const auto& state) { return state.second.id == ids.at(state.first); };
  if ((!several_ids && std::ranges::all_of(*states, is_intact)) || !cluster.check_cluster()) return;
  access.run_on_all([&](StepContext& step, Group& group) { remove_orphans(step, group, *states, asked); });
}

void look_for_coordinators(const ShardAccess& access, cluster::Cluster& cluster, std::span<const GroupId> ids) {
  if (ids.empty()) return;
  for (size_t i = 0; const auto& answer : cluster.read_offsets(ids)) {
    const bool answered = answer || answer.error().error == Error::group_authorization_failed;
    access.run_if_here(ids[i++],
                       [&](StepContext& step, Group& group) { note_coordinator_search(step, group, answered); });
  }
}

}  // namespace dogear::coordinator
