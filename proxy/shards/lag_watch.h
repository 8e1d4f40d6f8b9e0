#pragma once

#include <mutex>
#include <thread>

#include "proxy/cluster/groups.h"
#include "proxy/groups/operating/lag.h"
#include "proxy/shards/errand.h"

namespace dogear::shards {

// The thread that asks the cluster for the ends of the groups' topics, and for the offsets of the groups that stay
// there, and judges how each group is keeping up. It covers the partitions of the log that this instance owns.
class LagWatch {
 public:
  struct Report {
    groups::GroupLag lag;
    std::vector<std::pair<Timestamp, int64_t>> series;
  };

  LagWatch(Shards& shards, cluster::Client& client, std::chrono::milliseconds interval)
      : shards_(shards), client_(client), interval_(interval) {}

  void start();
  void stop() { thread_ = {}; }  // after the client has been interrupted

  // Starts a round as soon as the last has ended.
  void hurry() { alarm_.ring_by({}); }

  // As of the last round, in order of id, and without partitions.
  std::vector<groups::GroupLag> summaries() const;

  // With a local group's offsets as they are now. Null if there is no such group. Blocks, and throws, like an errand.
  std::optional<Report> report(const Errand& errand, const GroupId& id) const;

  // The same without the series, and without waiting for the log.
  std::optional<groups::GroupLag> now(const Errand& errand, const GroupId& id) const;

  // `visit` takes the name and the TopicLog of each topic, and must not call back.
  void each_topic(const std::function<void(const std::string&, const groups::TopicLog&)>& visit) const;
  Timestamp fresh_since() const { return clock().fresh_since; }

  std::string failure() const;  // of the last round; empty if it had none

 private:
  struct Watched {
    groups::LagJudge judge;
    groups::GroupLag summary;
  };
  using Undated = std::map<groups::TopicPartition, std::set<int64_t>>;

  void round();
  std::optional<Report> complete(const GroupId& id, std::optional<groups::GroupLag> local, bool with_series) const;
  cluster::Result<void> read_upstream_groups(const std::set<GroupId>& local);
  cluster::Result<void> read_ends(const std::set<std::string>& names);
  void observe(groups::GroupLag group, Undated& undated);
  void date_records(Undated undated);
  groups::LagJudge::Clock clock() const;

  Shards& shards_;
  cluster::Client& client_;
  const std::chrono::milliseconds interval_;

  // Only the thread changes these, so it reads them without the lock.
  mutable std::mutex mutex_;
  groups::TopicLogs topics_;
  std::map<GroupId, groups::GroupLag> upstream_;
  std::map<GroupId, Watched> groups_;
  std::string failure_;

  Alarm alarm_;
  std::jthread thread_;
};

}  // namespace dogear::shards
