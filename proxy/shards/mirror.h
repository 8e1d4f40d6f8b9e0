#pragma once

#include <map>
#include <mutex>
#include <span>
#include <thread>

#include "proxy/cluster/groups.h"
#include "proxy/groups/mirror_rules.h"
#include "proxy/shards/shards.h"

namespace dogear::shards {

// Keeps the cluster's copy of the local groups in step, and watches the cluster for what concerns them: conflicts and
// deleted topics. It is the only writer of that copy. When mirroring is off it still watches, and still deletes.
class Mirror {
 public:
  struct Status {
    bool enabled = false;
    size_t groups_behind = 0;
    size_t groups_failing = 0;
    std::string failure;  // one of the current ones
    std::optional<Timestamp> last_success;
  };

  // Why each group could not be brought in step. The others were.
  using Failures = std::map<GroupId, groups::MirrorFailure>;

  Mirror(Shards& shards, cluster::Client& client, bool enabled) : shards_(shards), client_(client), enabled_(enabled) {}

  void start(std::string cluster_id);

  // Gives recent changes a moment to reach the cluster.
  void stop();

  bool enabled() const { return enabled_; }
  Status status();

  // Brings these groups in step now, ending their conflicts. Blocks.
  Failures resolve(std::vector<GroupId> ids, bool write);

  // The same for frozen groups that are about to be released.
  Failures write_for_good(const std::vector<GroupId>& ids);

 private:
  void run(const std::stop_token& stop);
  void wait_for_held_groups();
  void round(const std::stop_token& stop);
  void hand_over(const std::vector<GroupId>& ids);
  void resolve_transactions(std::span<const GroupId> ids);
  void look_for_members();
  void look_for_deleted_topics();
  Failures pass(std::span<const GroupId> ids, groups::MirrorMode mode);
  cluster::Result<groups::TopicIds> topics_of(std::span<const GroupId> ids,
                                              const std::vector<cluster::Result<groups::Offsets>>& upstream);
  std::vector<groups::MirrorOutcome> carry_out(std::span<const GroupId> ids,
                                               const std::vector<groups::MirrorPlan>& plans, storage::Sequence planned);
  cluster::Result<void> check_cluster();
  void report(const std::string& failure);

  Shards& shards_;
  cluster::Client& client_;
  const bool enabled_;
  std::string cluster_id_;
  std::mutex one_pass_;

  std::mutex status_mutex_;
  std::string failure_;
  std::optional<Timestamp> last_success_;

  groups::Instant members_checked_;
  groups::Instant topics_checked_;
  std::jthread thread_;
};

}  // namespace dogear::shards
