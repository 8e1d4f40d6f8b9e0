#pragma once

#include <atomic>
#include <mutex>

#include "base/environment.h"
#include "proxy/cluster/cluster.h"
#include "proxy/groups/starts/start_rules.h"

namespace dogear::coordinator {

// A thread that looks up partitions' starts, ends and offsets by time for requests. A request cannot use its client's
// connection for that, since it leads to one broker and not to each partition's leader.
class LogLookups {
 public:
  struct Lookup {
    groups::TopicSize topic;
    std::vector<int32_t> partitions;
    std::optional<int64_t> time_ms;

    std::map<int32_t, groups::LogPlaces> found;  // lacks those that the cluster did not answer for
    std::atomic<bool> done = false;
  };

  LogLookups(Environment& environment, cluster::Cluster& cluster)
      : cluster_(cluster), thread_(environment.make_thread("starts")) {}

  void start();
  void stop() { thread_->stop(); }  // after the client has been interrupted

  // Does not block. The lookup is dropped if the caller lets go of it before its turn.
  std::shared_ptr<const Lookup> begin(groups::TopicSize topic, std::vector<int32_t> partitions,
                                      std::optional<int64_t> time_ms);

 private:
  void round();
  void find_time(Lookup& lookup);

  cluster::Cluster& cluster_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Lookup>> waiting_;
  const std::unique_ptr<BackgroundThread> thread_;
};

}  // namespace dogear::coordinator
