#pragma once

#include <mutex>

#include "base/environment.h"
#include "proxy/cluster/cluster.h"
#include "proxy/groups/offsets/topic_tracker.h"

namespace dogear::coordinator {

// Asks the cluster about topics, and weighs each answer against the earlier ones. Calls block; any thread may make
// them.
class ClusterTopics {
 public:
  ClusterTopics(const Environment& environment, cluster::Cluster& cluster, std::chrono::seconds deletion_time)
      : environment_(environment), cluster_(cluster), tracker_(deletion_time) {}

  cluster::Result<groups::TopicStates> ask(const std::set<std::string>& names);
  void keep_only(const std::set<std::string>& names);

 private:
  const Environment& environment_;
  cluster::Cluster& cluster_;
  std::mutex mutex_;
  groups::TopicTracker tracker_;
};

}  // namespace dogear::coordinator
