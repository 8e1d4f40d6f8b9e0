#pragma once

#include <string>

#include <absl/container/flat_hash_map.h>

#include "protocol/types.h"

namespace dogear::coordinator {

// A topic as one client may know it.
struct Topic {
  Error error{};  // unknown_topic_or_partition, unknown_topic_id, topic_authorization_failed or not_coordinator
  std::string name;
  Uuid id;
  int32_t partitions = 0;
  bool may_read = false;
  Instant asked;  // when the broker was asked

  // What Kafka answers to a commit or a delete for the topic, and for one of its partitions.
  Error refusal() const {
    const bool rights_known = error == Error::none || error == Error::unknown_topic_or_partition;
    return rights_known && !may_read ? Error::topic_authorization_failed : error;
  }
  Error refusal(int32_t partition) const {
    const bool exists = partition >= 0 && partition < partitions;
    return refusal() != Error::none || exists ? refusal() : Error::unknown_topic_or_partition;
  }
};

// One broker's topics, as the sessions of one thread last saw them.
//
// An offset that is stored under a stale topic id is lost, so a request that may be the first for a new topic asks the
// broker. Those probes are rate-limited for each topic. Requests over the limit reuse the last answer, which is recent
// since the probes go on at that rate.
class TopicCatalog {
 public:
  // Null if the broker should be asked.
  const Topic* recent(const std::string& name, Instant now);
  const std::string* name_of(const Uuid& id) const;

  void learn(const Topic& topic);
  void forget_unused(Instant now);

 private:
  struct Entry {
    Topic topic;
    Instant allowance;  // how far ahead of the permitted rate the probes have run
  };

  void forget(const std::string& name);

  absl::flat_hash_map<std::string, Entry> by_name_;
  absl::flat_hash_map<Uuid, std::string> names_;
};

}  // namespace dogear::coordinator
