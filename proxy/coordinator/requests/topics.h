#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "protocol/messages/cluster.h"
#include "proxy/coordinator/requests/probes.h"
#include "proxy/coordinator/topic_catalog.h"

namespace dogear::coordinator {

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
    Instant until;
  };

  bool find_recent(const Wanted& wanted, Instant now, Topic& topic);
  Task<> ask(const std::vector<Wanted>& wanted, const std::vector<size_t>& indexes, std::vector<Topic>& topics);
  Topic learn(const protocol::MetadataResponse::Topic& answer, Instant asked);

  Probes& probes_;
  TopicCatalog& catalog_;
  absl::flat_hash_map<std::string, Rights> rights_;  // of topics that the client may describe
};

}  // namespace dogear::coordinator
