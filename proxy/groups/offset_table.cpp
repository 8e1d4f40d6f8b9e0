#include "proxy/groups/offset_table.h"

#include <algorithm>

namespace dogear::groups {

const Offset* OffsetTable::find(std::span<const Offset> offsets, int32_t partition) {
  // Most groups have an offset for every partition, which makes the partition its own index.
  const auto index = static_cast<size_t>(partition);
  if (index < offsets.size() && offsets[index].partition == partition) return &offsets[index];
  const auto found = std::ranges::lower_bound(offsets, partition, {}, &Offset::partition);
  return found != offsets.end() && found->partition == partition ? &*found : nullptr;
}

std::span<const Offset> OffsetTable::of(std::string_view topic) const {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? std::span<const Offset>{} : found->second;
}

void OffsetTable::apply(const storage::OffsetsCommitted& record) {
  if (record.partitions.empty()) return;
  auto topic = topics_.find(record.topic);
  if (topic == topics_.end()) {
    topic = topics_.emplace(record.topic, Partitions{}).first;
    topic->second.reserve(record.partitions.size());
  }
  Partitions& offsets = topic->second;

  std::map<int32_t, Offset> in_between;  // sorted in once, since inserting each would be quadratic
  const auto place_of = [&](int32_t partition) -> Offset& {
    if (offsets.empty() || partition > offsets.back().partition) return offsets.emplace_back();
    const Offset* found = find(offsets, partition);
    return found != nullptr ? offsets[found - offsets.data()] : in_between[partition];
  };
  for (const storage::PartitionOffset& one : record.partitions) {
    Offset& offset = place_of(one.partition);
    offset = {one.partition, one.leader_epoch, one.offset, record.commit_time, record.topic_id};
    if (!one.metadata.empty() || record.expire_time) {
      offset.extras = std::make_unique<Offset::Extras>(Offset::Extras{std::string(one.metadata), record.expire_time});
    }
  }
  if (in_between.empty()) return;
  for (auto& [partition, offset] : in_between) offsets.push_back(std::move(offset));
  std::ranges::sort(offsets, {}, &Offset::partition);
}

void OffsetTable::apply(const storage::OffsetsDeleted& record) {
  const auto topic = topics_.find(record.topic);
  if (topic == topics_.end()) return;
  std::vector doomed(record.partitions.begin(), record.partitions.end());
  std::ranges::sort(doomed);
  std::erase_if(topic->second, [&](const Offset& one) { return std::ranges::binary_search(doomed, one.partition); });
  if (topic->second.empty()) topics_.erase(topic);
}

}  // namespace dogear::groups
