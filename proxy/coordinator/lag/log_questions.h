#pragma once

#include <mutex>

#include "base/environment.h"
#include "proxy/cluster/cluster.h"
#include "proxy/groups/lag/lag.h"

namespace dogear::coordinator {

// What one round of the lag watch asks the brokers about groups' unread records: whether they are only transaction
// markers, how long they are retained, and when they were written. Each kind of question has a budget. The answers go
// into `topics`, under `mutex`.
class LogQuestions {
 public:
  LogQuestions(const Environment& environment, cluster::Cluster& cluster, groups::TopicLogs& topics, std::mutex& mutex)
      : environment_(environment), cluster_(cluster), topics_(topics), mutex_(mutex) {}

  // Takes a group that has been judged. The caller holds the lock.
  void add(const groups::GroupLag& group, const groups::LagJudge::Times& times);

  // Fetches at the groups' offsets, to discount markers and aborted records. Returns the groups that turn out to have
  // less to read.
  std::set<GroupId> look_past_markers();
  void read_retention();
  // Finds when the first unread records were written, by ListOffsets searches over time.
  void date_records(Instant deadline);

 private:
  struct Fetch {
    bool for_idle_groups = true;
    Timestamp asked;  // when this offset was last fetched
    int64_t unread = 0;
    std::vector<GroupId> groups;
  };

  void add_fetch(const groups::GroupLag& group, const std::string& topic, const groups::PartitionLag& one);
  groups::PartitionLog& log_of(const TopicPartition& at) { return topics_[at.first].partitions[at.second]; }

  const Environment& environment_;
  cluster::Cluster& cluster_;
  groups::TopicLogs& topics_;
  std::mutex& mutex_;

  std::map<std::pair<TopicPartition, int64_t>, Fetch> fetches_;
  std::set<std::string> retention_due_;
  std::map<TopicPartition, std::set<int64_t>> undated_;
};

}  // namespace dogear::coordinator
