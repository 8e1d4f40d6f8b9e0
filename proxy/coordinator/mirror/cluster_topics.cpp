#include "proxy/coordinator/mirror/cluster_topics.h"

namespace dogear::coordinator {

cluster::Result<groups::TopicStates> ClusterTopics::ask(const std::set<std::string>& names) {
  const auto answers = cluster_.topic_ids(names);
  const std::scoped_lock lock(mutex_);
  if (answers) return tracker_.see(names, *answers, environment_.now(), environment_.wall_clock());
  tracker_.see_failure();
  return std::unexpected(answers.error());
}

void ClusterTopics::keep_only(const std::set<std::string>& names) {
  const std::scoped_lock lock(mutex_);
  tracker_.keep_only(names);
}

}  // namespace dogear::coordinator
