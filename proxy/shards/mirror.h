#pragma once

#include <mutex>
#include <thread>

#include "proxy/shards/mirror_passes.h"

namespace dogear::shards {

// The thread that keeps the cluster's copy of the local groups in step, and watches the cluster for what concerns them.
// When mirroring is off it still watches, and still deletes.
class Mirror {
 public:
  struct Status {
    bool enabled = false;
    size_t groups_behind = 0;
    size_t groups_failing = 0;
    std::string failure;  // one of the current ones
    std::optional<Timestamp> last_success;
  };

  // A topic counts as deleted once brokers have called it unknown for `deletion_time`.
  Mirror(Shards& shards, cluster::Client& client, bool enabled, std::chrono::seconds deletion_time)
      : shards_(shards), client_(client), enabled_(enabled), topics_(client, deletion_time), passes_(client, topics_) {}

  void start();

  // Gives recent changes a moment to reach the cluster.
  void stop();

  bool enabled() const { return enabled_; }
  Status status(const Errand& errand);
  MirrorPasses& passes() { return passes_; }

 private:
  void run(const std::stop_token& stop);
  void wait_for_held_groups();
  void round(const std::stop_token& stop);
  void hand_over(const Errand& errand, const std::vector<GroupId>& ids);
  void report(const std::string& failure);

  Shards& shards_;
  cluster::Client& client_;
  const bool enabled_;
  ClusterTopics topics_;
  MirrorPasses passes_;

  std::mutex status_mutex_;
  std::string failure_;
  std::optional<Timestamp> last_success_;

  groups::Instant members_checked_;
  groups::Instant topics_checked_;
  std::jthread thread_;
};

}  // namespace dogear::shards
