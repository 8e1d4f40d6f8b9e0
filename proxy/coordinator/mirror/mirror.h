#pragma once

#include <mutex>

#include "proxy/coordinator/mirror/mirror_passes.h"
#include "proxy/coordinator/reports.h"

namespace dogear::coordinator {

// The thread that keeps the cluster's copy of the local groups in step, and watches the cluster for what concerns them.
// When mirroring is off it still watches, and still deletes.
class Mirror {
 public:
  // A topic counts as deleted once brokers have called it unknown for `deletion_time`.
  Mirror(Shards& shards, cluster::Cluster& cluster, bool enabled, std::chrono::seconds deletion_time)
      : shards_(shards),
        cluster_(cluster),
        enabled_(enabled),
        topics_(environment_, cluster, deletion_time),
        passes_(cluster, topics_) {}

  ~Mirror() { shards_.mirror_thread().stop(); }

  void start();

  // Gives recent changes a moment to reach the cluster.
  void stop();

  bool enabled() const { return enabled_; }
  MirrorStatus status(const ShardAccess& access);
  MirrorPasses& passes() { return passes_; }

 private:
  void try_round(const std::stop_token& stop);
  void wait_for_held_groups();
  void round(const std::stop_token& stop);
  void hand_over(const ShardAccess& access, const std::vector<GroupId>& ids);
  void report(const std::string& failure);

  Shards& shards_;
  Environment& environment_ = shards_.environment();
  cluster::Cluster& cluster_;
  const bool enabled_;
  ClusterTopics topics_;
  MirrorPasses passes_;

  std::mutex status_mutex_;
  std::string failure_;
  std::optional<Timestamp> last_success_;

  Instant members_checked_;
  Instant topics_checked_;
  bool running_ = false;
};

}  // namespace dogear::coordinator
