#pragma once

#include <mutex>

#include "proxy/cluster/cluster.h"
#include "proxy/coordinator/reports.h"
#include "proxy/coordinator/runtime/shard_access.h"
#include "proxy/groups/lag/lag.h"

namespace dogear::coordinator {

// The thread that asks the cluster for the ends of the groups' topics, and for the offsets of the groups that stay
// there, and judges how each group is keeping up. It covers the partitions of the log that this instance owns.
class LagWatch {
 public:
  LagWatch(Shards& shards, cluster::Cluster& cluster, std::chrono::milliseconds interval)
      : shards_(shards), cluster_(cluster), interval_(interval) {}

  void start();
  void stop() { thread_->stop(); }  // after the client has been interrupted

  // Starts a round as soon as the last has ended.
  void hurry() { thread_->wake_by({}); }

  // As of the last round, in order of id, and without partitions.
  std::vector<groups::GroupLag> summaries() const;

  // With a local group's offsets as they are now. Null if there is no such group. Blocks, and throws NotCoordinator.
  std::optional<LagReport> report(const ShardAccess& access, const GroupId& id) const;

  // The same without the series, and without waiting for the log.
  std::optional<groups::GroupLag> now(const ShardAccess& access, const GroupId& id) const;

  // `visit` takes the name and the TopicLog of each topic, and must not call back.
  void each_topic(const std::function<void(const std::string&, const groups::TopicLog&)>& visit) const;
  Timestamp fresh_since() const { return times().fresh_since; }

  std::string failure() const;  // of the last round; empty if it had none

 private:
  struct Watched {
    groups::LagJudge judge;
    groups::GroupLag summary;
  };
  using Undated = std::map<TopicPartition, std::set<int64_t>>;

  void round();
  std::optional<LagReport> complete(const GroupId& id, std::optional<groups::GroupLag> local, bool with_series) const;
  cluster::Result<void> read_upstream_groups(const std::set<GroupId>& local);
  cluster::Result<void> read_ends(const std::set<std::string>& names);
  void observe(groups::GroupLag group, Undated& undated);
  void date_records(Undated undated);
  groups::LagJudge::Times times() const;

  Shards& shards_;
  Environment& environment_ = shards_.environment();
  cluster::Cluster& cluster_;
  const std::chrono::milliseconds interval_;

  // Only the thread changes these, so it reads them without the lock.
  mutable std::mutex mutex_;
  groups::TopicLogs topics_;
  std::map<GroupId, groups::GroupLag> upstream_;
  std::map<GroupId, Watched> groups_;
  std::string failure_;

  const std::unique_ptr<BackgroundThread> thread_ = environment_.make_thread("lag");
};

}  // namespace dogear::coordinator
