#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "protocol/messages/cluster.h"
#include "proxy/relay/local/probes.h"

namespace dogear::relay {

// A topic as one client may know it.
struct Topic {
  Error error{};  // unknown_topic_or_partition, unknown_topic_id, topic_authorization_failed or `try_again`
  std::string name;
  Uuid id;
  int32_t partitions = 0;
  bool may_read = false;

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
// An offset that is stored under a stale topic id is lost, so the broker is asked for every request, up to a rate per
// topic. Only past that rate do requests use the last answer, which the same rate keeps young.
class TopicCatalog {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  // Null if the broker should be asked.
  const Topic* recent(const std::string& name, Instant now);
  const std::string* name_of(const Uuid& id) const;

  void learn(const Topic& topic, Instant asked);
  void forget_unused();

 private:
  struct Entry {
    Topic topic;
    Instant asked;
    Instant allowance;  // how far ahead of the permitted rate the probes have run
  };

  void forget(const std::string& name);

  absl::flat_hash_map<std::string, Entry> by_name_;
  absl::flat_hash_map<Uuid, std::string> names_;
};

// Of a list whose elements each have a name.
std::vector<std::string> names_of(const auto& topics) {
  std::vector<std::string> names;
  names.reserve(topics.size());
  for (const auto& topic : topics) names.push_back(topic.name);
  return names;
}

// Finds topics for one connection, with a Metadata probe that also gives the client's rights to them.
class Topics {
 public:
  enum class Age { recent, fresh };

  struct Wanted {
    const std::string* name = nullptr;  // null asks by id
    Uuid id;
    int32_t highest_partition = -1;  // a cached topic without it may have grown
  };

  Topics(Probes& probes, TopicCatalog& catalog) : probes_(probes), catalog_(catalog) {}

  // One answer for each of `wanted`, which are all by name or all by id.
  Task<std::vector<Topic>> find(const std::vector<Wanted>& wanted, Age age = Age::recent);
  Task<std::vector<Topic>> find(const std::vector<std::string>& names, Age age = Age::recent);

  // Those that the client may see. Null if the broker does not know yet.
  Task<std::optional<std::vector<Topic>>> list();

 private:
  struct Rights {
    bool may_read = false;
    TopicCatalog::Instant until;
  };

  bool find_recent(const Wanted& wanted, TopicCatalog::Instant now, Topic& topic);
  Task<> ask(const std::vector<Wanted>& wanted, const std::vector<size_t>& indexes, std::vector<Topic>& topics);
  Topic learn(const protocol::MetadataResponse::Topic& answer, TopicCatalog::Instant asked);

  Probes& probes_;
  TopicCatalog& catalog_;
  absl::flat_hash_map<std::string, Rights> rights_;  // of topics that the client may describe
};

}  // namespace dogear::relay
