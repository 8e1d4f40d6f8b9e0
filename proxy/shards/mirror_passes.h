#pragma once

#include <map>
#include <mutex>
#include <span>

#include "proxy/cluster/groups.h"
#include "proxy/groups/mirror_rules.h"
#include "proxy/shards/cluster_topics.h"
#include "proxy/shards/errand.h"

namespace dogear::shards {

// Brings the cluster's copy of local groups in step: reads it, plans, waits for the plan to be durable, and writes.
// It is the only writer of that copy. Calls block, and any thread may make them.
class MirrorPasses {
 public:
  // Why each group could not be brought in step. The others were, or are no longer this instance's.
  using Failures = std::map<GroupId, groups::MirrorFailure>;

  MirrorPasses(cluster::Client& client, ClusterTopics& topics) : client_(client), topics_(topics) {}

  Failures run(const Errand& errand, std::span<const GroupId> ids, groups::MirrorMode mode);

  // As many passes as it takes, which also end conflicts.
  Failures resolve(const Errand& errand, std::vector<GroupId> ids, groups::MirrorMode mode);

  // The same for frozen groups that are about to be released.
  Failures write_for_good(const Errand& errand, const std::vector<GroupId>& ids);

  void resolve_transactions(const Errand& errand, std::span<const GroupId> ids);

 private:
  void recreate_copies(const Errand& errand, std::vector<GroupId> ids, Failures& failures);
  void write_unknown_topics(const Errand& errand, std::vector<GroupId> ids, Failures& failures);
  Failures pass(const Errand& errand, std::span<const GroupId> ids, groups::MirrorMode mode);
  cluster::Result<groups::TopicStates> topics_of(const Errand& errand, std::span<const GroupId> ids,
                                                 const std::vector<cluster::Result<groups::Offsets>>& upstream);
  std::vector<groups::MirrorOutcome> carry_out(const Shards& shards, std::span<const GroupId> ids,
                                               const std::vector<Held<groups::MirrorPlan>>& plans);

  cluster::Client& client_;
  ClusterTopics& topics_;
  std::mutex one_pass_;
};

}  // namespace dogear::shards
