#pragma once

#include <mutex>

#include "proxy/coordinator/mirror/mirror_passes.h"
#include "proxy/coordinator/reports.h"

namespace dogear::coordinator {

// Keeps the cluster's copy of the local groups in step, and watches the cluster for what concerns them. When mirroring
// is off it still watches, and still deletes.
//
// The prompt thread serves the groups whose coordinators answer quickly. The slow thread does all that can take long,
// so that one slow broker does not delay every group.
class Mirror {
 public:
  // A topic counts as deleted once brokers have called it unknown for `deletion_time`.
  Mirror(Shards& shards, cluster::Cluster& cluster, bool enabled, std::chrono::seconds deletion_time)
      : shards_(shards),
        cluster_(cluster),
        enabled_(enabled),
        topics_(environment_, cluster, deletion_time),
        reader_(cluster, topics_),
        passes_(cluster, reader_) {}

  ~Mirror() {
    shards_.mirror_thread().stop();
    slow_thread_->stop();
  }

  void start();

  // Gives recent changes a moment to reach the cluster.
  void stop();

  bool enabled() const { return enabled_; }
  MirrorStatus status(const ShardAccess& access);
  CopyReader& reader() { return reader_; }
  MirrorPasses& passes() { return passes_; }

 private:
  using Round = void (Mirror::*)(const ShardAccess&, const std::stop_token&);

  Instant try_round(Round round, const std::stop_token& stop);
  void wait_for_held_groups();
  void prompt_round(const ShardAccess& access, const std::stop_token& stop);
  void slow_round(const ShardAccess& access, const std::stop_token& stop);
  void copy_groups(const ShardAccess& access, cluster::Patience patience, const std::stop_token& stop);
  void compare_groups(const ShardAccess& access, const std::stop_token& stop);
  void hand_over(const ShardAccess& access, const std::vector<GroupId>& ids);
  void report(const std::string& failure);

  Shards& shards_;
  Environment& environment_ = shards_.environment();
  cluster::Cluster& cluster_;
  const bool enabled_;
  ClusterTopics topics_;
  CopyReader reader_;
  MirrorPasses passes_;

  std::mutex status_mutex_;
  std::string failure_;
  std::optional<Timestamp> last_success_;

  Instant checked_;  // when the prompt thread last checked unchanged groups
  Instant members_checked_;
  Instant topics_checked_;
  bool running_ = false;
  const std::unique_ptr<BackgroundThread> slow_thread_ = environment_.make_thread("mirror-slow");
};

}  // namespace dogear::coordinator
