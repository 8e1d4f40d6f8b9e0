#pragma once

#include <atomic>
#include <map>
#include <span>

#include "proxy/cluster/cluster.h"
#include "proxy/coordinator/mirror/cluster_topics.h"
#include "proxy/coordinator/runtime/shard_access.h"
#include "proxy/groups/mirror/mirror_rules.h"

namespace dogear::coordinator {

// Brings the cluster's copy of local groups in step: reads it, plans, waits for the plan to be durable, and writes.
// It is the only writer of that copy. Calls block, and any thread may make them.
class MirrorPasses {
 public:
  // Why each group could not be brought in step. The others were, or are no longer this instance's.
  using Failures = std::map<GroupId, groups::MirrorFailure>;

  MirrorPasses(cluster::Cluster& cluster, ClusterTopics& topics) : cluster_(cluster), topics_(topics) {}

  Failures run(const ShardAccess& access, std::span<const GroupId> ids, groups::MirrorMode mode);

  // As many passes as it takes, which also end conflicts.
  Failures resolve(const ShardAccess& access, std::vector<GroupId> ids, groups::MirrorMode mode);

  // The same for frozen groups that are about to be released.
  Failures write_for_good(const ShardAccess& access, const std::vector<GroupId>& ids);

  // Takes in the offsets of transactions that have committed.
  void resolve_transactions(const ShardAccess& access, std::span<const GroupId> ids);
  void resolve_all_transactions(const ShardAccess& access, const std::optional<GroupId>& only);

 private:
  void recreate_copies(const ShardAccess& access, std::vector<GroupId> ids, Failures& failures);
  void write_unknown_topics(const ShardAccess& access, std::vector<GroupId> ids, Failures& failures);
  Failures pass(const ShardAccess& access, std::span<const GroupId> ids, groups::MirrorMode mode);
  cluster::Result<groups::TopicStates> topics_of(const ShardAccess& access, std::span<const GroupId> ids,
                                                 const std::vector<cluster::Result<Offsets>>& upstream);
  std::vector<groups::MirrorOutcome> carry_out(const Shards& shards, std::span<const GroupId> ids,
                                               const std::vector<Deferred<groups::MirrorPlan>>& plans);

  cluster::Cluster& cluster_;
  ClusterTopics& topics_;
  std::atomic<uint64_t> passes_begun_ = 0;
  std::atomic<uint64_t> passes_ended_ = 0;
};

}  // namespace dogear::coordinator
