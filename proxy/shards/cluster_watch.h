// What happens on the cluster that concerns local groups. Each call blocks.
#pragma once

#include "proxy/cluster/client.h"
#include "proxy/shards/cluster_topics.h"
#include "proxy/shards/errand.h"

namespace dogear::shards {

// Raises a conflict for each local group that has members there.
void look_for_members(const Errand& errand, cluster::Client& client);

// Removes the offsets of topics that are gone, or were created anew.
void look_for_deleted_topics(const Errand& errand, cluster::Client& client, ClusterTopics& topics);

// Lets the timers of these groups run again if their coordinators answer. Otherwise a group whose members all died
// during an outage would keep them.
void look_for_coordinators(const Errand& errand, cluster::Client& client, std::span<const GroupId> ids);

}  // namespace dogear::shards
