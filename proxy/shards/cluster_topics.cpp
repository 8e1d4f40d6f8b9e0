#include "proxy/shards/cluster_topics.h"

#include "proxy/cluster/topics.h"
#include "proxy/shards/shards.h"

namespace dogear::shards {

cluster::Result<groups::TopicStates> ClusterTopics::ask(const std::set<std::string>& names) {
  const auto answers = cluster::topic_ids(client_, names);
  const std::scoped_lock lock(mutex_);
  if (answers) return tracker_.see(names, *answers, groups::Instant::clock::now(), wall_clock_now());
  tracker_.see_failure();
  return std::unexpected(answers.error());
}

void ClusterTopics::keep_only(const std::set<std::string>& names) {
  const std::scoped_lock lock(mutex_);
  tracker_.keep_only(names);
}

}  // namespace dogear::shards
