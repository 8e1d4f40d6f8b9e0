// A verdict is a broker's answer to a probe: whether a client may use a group or a topic.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>

#include "protocol/messages/cluster.h"
#include "proxy/coordinator/topic_catalog.h"

namespace dogear::coordinator {

// What one broker has lately said of one identity's rights, and of its topics. All connections with that identity share
// it, so that a few requests can refresh what is in use before it expires. Thread-safe.
class Verdicts {
 public:
  // It holds up to `max_entries` groups, and as many topics.
  explicit Verdicts(size_t max_entries) : max_entries_(max_entries) {}

  // When the broker was last asked, if it allowed it then. Looking counts as a use.
  std::optional<Instant> find(const GroupId& group, protocol::Operation operation, Instant now);
  std::optional<Topic> find(const std::string& topic, Instant now);

  void allow(const GroupId& group, protocol::Operation operation, Instant asked);
  void learn(const Topic& topic);
  // Takes a group's part of an answer to DescribeGroups, with its authorized operations.
  void learn(const GroupId& group, Error error, int32_t operations, Instant asked);

  struct Due {
    std::vector<GroupId> groups;
    std::vector<Topic> topics;
  };

  // `take_due` gives the verdicts in steady use, once the oldest is about to expire. Only one caller gets them.
  // `may_be_due` is a cheap test that takes no lock.
  bool may_be_due(Instant now) const { return now >= next_refresh_.load(std::memory_order_relaxed); }
  Due take_due(Instant now);

 private:
  struct Use {
    Instant last;
    bool steady = false;  // there has been more than one

    bool lapsed(Instant now) const;
    void note(Instant now);
  };

  struct OfGroup {
    Use use;
    std::optional<Instant> read;
    std::optional<Instant> describe;
    bool hidden = false;  // it may not be described, so asking again would only fill the authorizer's log

    std::optional<Instant>& of(protocol::Operation operation) {
      return operation == protocol::Operation::read ? read : describe;
    }
  };

  struct OfTopic {
    Use use;
    Topic topic;
  };

  const size_t max_entries_;
  std::mutex mutex_;
  absl::flat_hash_map<GroupId, OfGroup> groups_;
  absl::flat_hash_map<std::string, OfTopic> topics_;
  std::atomic<Instant> next_refresh_;
};

// Gives each identity its Verdicts, which last as long as one of its connections does. Thread-safe.
class VerdictsByIdentity {
 public:
  explicit VerdictsByIdentity(size_t max_entries) : max_entries_(max_entries) {}

  // An empty key gets Verdicts that are not shared.
  std::shared_ptr<Verdicts> of(const std::string& key);

 private:
  const size_t max_entries_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<Verdicts>> by_key_;
  size_t tidy_at_ = 0;  // expired entries are removed at this many keys
};

}  // namespace dogear::coordinator
