#pragma once

#include <span>

#include "proxy/coordinator/mirror/cluster_topics.h"
#include "proxy/coordinator/runtime/shard_access.h"
#include "proxy/groups/mirror/mirror_rules.h"

namespace dogear::coordinator {

// Calls `handle` for each batch of groups that the cluster is asked about at once.
void in_batches(std::span<const GroupId> ids, auto handle) {
  constexpr size_t size = 100;
  for (size_t at = 0; at < ids.size(); at += size) handle(ids.subspan(at, std::min(size, ids.size() - at)));
}

// Reads the cluster's copy of local groups with dogear's own client. Calls block, and any thread may make them.
class CopyReader {
 public:
  struct Copy {
    groups::CopyStamp stamp;
    cluster::Result<Offsets> offsets;
    bool given_up = false;  // brief patience ran out, so the coordinator may only be slow
  };

  struct Copies {
    Instant asked;
    std::vector<Copy> groups;  // in the order of the ids
    groups::TopicStates topics;
  };

  CopyReader(cluster::Cluster& cluster, ClusterTopics& topics) : cluster_(cluster), topics_(topics) {}

  Copies read(const ShardAccess& access, std::span<const GroupId> ids, cluster::Patience patience);

  // Compares with the cluster those of the groups that have not been compared since dogear's start. If some fail, it
  // returns one of the failures.
  cluster::Result<void> compare(const ShardAccess& access, std::vector<GroupId> ids, cluster::Patience patience);

  cluster::Result<std::vector<groups::Difference>> find_differences(const ShardAccess& access, const GroupId& id,
                                                                    std::optional<groups::Side> keep);

 private:
  cluster::Cluster& cluster_;
  ClusterTopics& topics_;
};

}  // namespace dogear::coordinator
