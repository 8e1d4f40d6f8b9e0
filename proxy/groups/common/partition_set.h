#pragma once

#include <map>
#include <string>
#include <vector>

#include "protocol/messages/consumer_protocol.h"

namespace dogear::groups {

// Partitions, by their topics' names.
class PartitionSet {
 public:
  using Topics = std::map<std::string, std::vector<int32_t>, std::less<>>;  // each in order, and not empty

  PartitionSet() = default;
  explicit PartitionSet(std::vector<protocol::NamedPartitions> topics);

  bool empty() const { return topics_.empty(); }
  size_t size() const;
  bool contains(std::string_view topic, int32_t partition) const;
  bool includes(const PartitionSet& other) const { return other.without(*this).empty(); }
  const Topics& topics() const { return topics_; }
  std::vector<protocol::NamedPartitions> named() const;
  std::string text() const;  // such as "orders":0,1 for a log line, and cut short if it is long

  // `condition` takes a topic and a partition.
  PartitionSet where(const auto& condition) const {
    PartitionSet found;
    for (const auto& [topic, partitions] : topics_) {
      std::vector<int32_t> kept;
      for (const int32_t index : partitions) {
        if (condition(topic, index)) kept.push_back(index);
      }
      if (!kept.empty()) found.topics_.emplace_hint(found.topics_.end(), topic, std::move(kept));
    }
    return found;
  }
  PartitionSet within(const PartitionSet& other) const;
  PartitionSet without(const PartitionSet& other) const;
  PartitionSet with(const PartitionSet& other) const;

  friend bool operator==(const PartitionSet&, const PartitionSet&) = default;

 private:
  Topics topics_;
};

}  // namespace dogear::groups
