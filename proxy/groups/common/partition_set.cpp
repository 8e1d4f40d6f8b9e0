#include "proxy/groups/common/partition_set.h"

#include <algorithm>

#include <fmt/format.h>

#include "protocol/text.h"

namespace dogear::groups {

PartitionSet::PartitionSet(std::vector<protocol::NamedPartitions> topics) {
  for (protocol::NamedPartitions& topic : topics) {
    if (!topic.partitions.empty())
      std::ranges::copy(topic.partitions, std::back_inserter(topics_[std::move(topic.name)]));
  }
  for (auto& [name, partitions] : topics_) {
    std::ranges::sort(partitions);
    partitions.erase(std::ranges::unique(partitions).begin(), partitions.end());
  }
}

size_t PartitionSet::size() const {
  size_t count = 0;
  for (const auto& [name, partitions] : topics_) count += partitions.size();
  return count;
}

bool PartitionSet::contains(std::string_view topic, int32_t partition) const {
  const auto found = topics_.find(topic);
  return found != topics_.end() && std::ranges::binary_search(found->second, partition);
}

std::vector<protocol::NamedPartitions> PartitionSet::named() const {
  std::vector<protocol::NamedPartitions> topics;
  topics.reserve(topics_.size());
  for (const auto& [name, partitions] : topics_) topics.push_back({name, partitions});
  return topics;
}

std::string PartitionSet::text() const {
  constexpr size_t max_shown = 20;
  std::string text;
  size_t shown = 0;
  for (const auto& [name, partitions] : topics_) {
    const auto count = static_cast<ptrdiff_t>(std::min(partitions.size(), max_shown - shown));
    if (count == 0) break;
    text += fmt::format("{}{}:{}", shown == 0 ? "" : " ", protocol::quoted_start(name),
                        fmt::join(partitions.begin(), partitions.begin() + count, ","));
    shown += count;
  }
  return shown == size() ? text : fmt::format("{} and {} more", text, size() - shown);
}

PartitionSet PartitionSet::within(const PartitionSet& other) const {
  return where([&](const std::string& topic, int32_t index) { return other.contains(topic, index); });
}

PartitionSet PartitionSet::without(const PartitionSet& other) const {
  return where([&](const std::string& topic, int32_t index) { return !other.contains(topic, index); });
}

PartitionSet PartitionSet::with(const PartitionSet& other) const {
  std::vector<protocol::NamedPartitions> both = named();
  std::ranges::move(other.named(), std::back_inserter(both));
  return PartitionSet(std::move(both));
}

}  // namespace dogear::groups
