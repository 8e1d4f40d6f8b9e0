#pragma once

#include <atomic>
#include <mutex>

#include "protocol/messages/relayed.h"
#include "proxy/coordinator/runtime/shard_access.h"
#include "proxy/groups/starts/start_rules.h"

namespace dogear::coordinator {

// Finds out where consumers start after being told that they have no offset. Such a consumer next asks the partition's
// leader for the log's start or end. That comes on another connection, which is matched by client id and host.
// Thread-safe.
class StartWatch {
 public:
  explicit StartWatch(Shards& shards) : shards_(shards) {}

  void start();
  void stop() { thread_->stop(); }

  void expect(const groups::Caller& consumer, const GroupId& group, const std::string& topic,
              const std::vector<int32_t>& partitions);
  // Notes the records of new partitions that a consumer would skip by starting at the end, whichever consumer that is.
  void keep_at_stake(const GroupId& group, const std::string& topic, const std::vector<groups::Skipped>& records);

  bool expects_any() const { return expects_any_.load(std::memory_order_relaxed); }
  void see(const groups::Caller& client, const protocol::ListOffsetsRequest& request);

 private:
  struct Expected {
    Instant due;
    bool asked_for_start = false;
    bool asked_for_end = false;
  };

  using Asker = std::tuple<std::string, std::string, TopicPartition>;  // client id and host
  using Place = std::pair<GroupId, TopicPartition>;

  Instant round();

  Shards& shards_;
  Environment& environment_ = shards_.environment();
  std::atomic<bool> expects_any_ = false;
  std::mutex mutex_;
  std::map<std::pair<Asker, GroupId>, Expected> expected_;
  std::map<Place, std::pair<groups::Skipped, Instant>> would_skip_;  // and until when
  const std::unique_ptr<BackgroundThread> thread_ = environment_.make_thread("start watch");
};

}  // namespace dogear::coordinator
