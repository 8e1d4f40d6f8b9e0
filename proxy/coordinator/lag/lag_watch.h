#pragma once

#include <mutex>

#include <absl/container/node_hash_map.h>

#include "proxy/coordinator/lag/log_questions.h"
#include "proxy/coordinator/lag/upstream_groups.h"
#include "proxy/coordinator/reports.h"
#include "proxy/coordinator/runtime/shard_access.h"
#include "proxy/groups/lag/lag.h"

namespace dogear::coordinator {

// The thread that asks the cluster for the ends of the groups' topics, and for the offsets of the groups that stay
// there, and judges how each group is keeping up. It covers the partitions of the log that this instance owns.
//
// Each round takes the groups that have changed, and their topics. The others take turns, within a budget.
class LagWatch {
 public:
  LagWatch(Shards& shards, cluster::Cluster& cluster, std::chrono::milliseconds interval)
      : shards_(shards), cluster_(cluster), interval_(interval) {}

  void start();
  void stop() { thread_->stop(); }  // after the client has been interrupted

  // Starts a round as soon as the last has ended.
  void hurry() { thread_->wake_by({}); }

  // Each group's lag as of its last turn, in order of id, and without partitions.
  std::vector<groups::GroupLag> summaries() const;

  // Whether the summaries cover these log partitions yet. They do not just after a start or a failover.
  bool has_looked_at(const LogPartitions& partitions) const;

  // With the group's offsets as they are now. Null if there is no such group. Blocks, and throws NotCoordinator.
  std::optional<LagReport> report(const ShardAccess& access, const GroupId& id) const;

  // The same without the series, and without waiting for the log or the cluster.
  std::optional<groups::GroupLag> now(const ShardAccess& access, const GroupId& id) const;

  // `visit` takes the name and the TopicLog of each topic, and must not call back.
  void each_topic(const std::function<void(const std::string&, const groups::TopicLog&)>& visit) const;
  Timestamp fresh_since() const { return times().fresh_since; }

  std::string failure() const;  // of the last round; empty if it had none

 private:
  // Differs after any change to the group that its lag shows, but for a moved assignment.
  using Stamp = std::tuple<int64_t, size_t, std::string_view, bool, bool>;

  struct Watched {
    groups::LagJudge judge;
    groups::GroupLag summary;
    std::optional<Stamp> stamp;
    Instant observed;
    uint64_t round = 0;  // the last that found the group
    bool local = false;
  };
  using Groups = absl::node_hash_map<GroupId, Watched>;
  using Turns = std::vector<Groups::value_type*>;

  struct Topic {
    size_t readers = 0;  // how many summaries name it
    Instant read;        // when its ends were last asked for
  };

  void round();
  Turns choose_groups(const ShardAccess& access, std::set<std::string>& topics);
  void add_idle_topics(std::set<std::string>& names);
  void count_readers(const groups::GroupLag& summary, int change);
  LagReport complete(groups::GroupLag group, const groups::TopicLogs* logs, bool with_series) const;
  std::optional<groups::TopicLogs> read_ends_now(const groups::GroupLag& group) const;
  cluster::Result<void> read_ends(const std::set<std::string>& names);
  void observe(groups::GroupLag group, Watched& watched, LogQuestions& questions);
  static void keep_summary(groups::GroupLag group, Watched& watched);
  std::optional<groups::GroupLag> read_group(const ShardAccess& access, const GroupId& id,
                                             const Watched& watched) const;
  void judge_again(const ShardAccess& access, const std::set<GroupId>& ids);
  groups::LagJudge::Times times() const;

  Shards& shards_;
  Environment& environment_ = shards_.environment();
  cluster::Cluster& cluster_;
  const std::chrono::milliseconds interval_;

  UpstreamGroups upstream_{environment_, cluster_, interval_};
  std::map<std::string, Topic> wanted_topics_;
  uint64_t round_ = 0;
  std::atomic<int64_t> rounds_for_all_topics_ = 1;

  // Only the thread changes these, so it reads them without the lock.
  mutable std::mutex mutex_;
  groups::TopicLogs topics_;
  Groups groups_;
  std::string failure_;
  LogPartitions looked_at_;

  const std::unique_ptr<BackgroundThread> thread_ = environment_.make_thread("lag");
};

}  // namespace dogear::coordinator
