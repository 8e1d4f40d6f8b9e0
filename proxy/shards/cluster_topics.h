#pragma once

#include <mutex>

#include "proxy/cluster/client.h"
#include "proxy/groups/topic_tracker.h"

namespace dogear::shards {

// Asks the cluster about topics, and weighs each answer against the earlier ones. Calls block; any thread may make
// them.
class ClusterTopics {
 public:
  ClusterTopics(cluster::Client& client, std::chrono::seconds deletion_time)
      : client_(client), tracker_(deletion_time) {}

  cluster::Result<groups::TopicStates> ask(const std::set<std::string>& names);
  void keep_only(const std::set<std::string>& names);

 private:
  cluster::Client& client_;
  std::mutex mutex_;
  groups::TopicTracker tracker_;
};

}  // namespace dogear::shards
