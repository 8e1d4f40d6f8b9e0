// What happens on the cluster that concerns local groups. Each call blocks.
#pragma once

#include "proxy/cluster/cluster.h"
#include "proxy/coordinator/mirror/cluster_topics.h"
#include "proxy/coordinator/runtime/shard_access.h"

namespace dogear::coordinator {

// The groups that have members on the cluster. Fails if any broker does.
cluster::Result<std::set<GroupId>> groups_with_members(cluster::Cluster& cluster);

// Raises a conflict for each local group that also has members on the cluster.
void look_for_members(const ShardAccess& access, cluster::Cluster& cluster);

// Removes the offsets of topics that are gone, or were created anew.
void look_for_deleted_topics(const ShardAccess& access, cluster::Cluster& cluster, ClusterTopics& topics);

// Lets the timers of these groups run again if their coordinators answer. Otherwise a group whose members all died
// during an outage would keep them.
void look_for_coordinators(const ShardAccess& access, cluster::Cluster& cluster, std::span<const GroupId> ids);

}  // namespace dogear::coordinator
