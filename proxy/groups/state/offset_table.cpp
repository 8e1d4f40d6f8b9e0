#include "proxy/groups/state/offset_table.h"

#include <algorithm>

#include "protocol/text.h"
#include "protocol/wire.h"

namespace dogear::groups {
namespace {

// Earlier releases stored whatever bytes were committed. The cluster's copy of those has U+FFFD, and must compare
// equal.
std::string as_text(std::string_view metadata) {
  using namespace protocol;
  return std::string(is_utf8(metadata) ? metadata : utf8_prefix(valid_utf8(metadata), max_string_size));
}

}  // namespace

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
  size_ -= offsets.size();
  mixed_ |= !offsets.empty() && offsets.front().topic_id() != record.topic_id;

  auto latest = offsets.empty() ? nullptr : offsets.front().details;
  std::map<int32_t, Offset> in_between;  // merged in at the end, since inserting each would be quadratic
  const auto place_of = [&](int32_t partition) -> Offset& {
    if (offsets.empty() || partition > offsets.back().partition) return offsets.emplace_back();
    const Offset* found = find(offsets, partition);
    return found != nullptr ? offsets[found - offsets.data()] : in_between[partition];
  };
  for (const storage::PartitionOffset& one : record.partitions) {
    Offset& offset = place_of(one.partition);
    const auto fits = [&](const auto& details) {
      return details && details->topic_id == record.topic_id && details->metadata == one.metadata &&
             details->expire_time == record.expire_time;
    };
    if (!fits(offset.details)) {
      if (!fits(latest)) latest = new Offset::Details(record.topic_id, as_text(one.metadata), record.expire_time);
      offset.details = latest;
    }
    offset = {one.partition, one.leader_epoch, one.offset, record.commit_time, std::move(offset.details)};
  }
  size_t unmoved = offsets.size();
  offsets.resize(unmoved + in_between.size());
  size_ += offsets.size();
  for (size_t place = offsets.size(); !in_between.empty();) {
    const auto highest = std::prev(in_between.end());
    const bool shift = unmoved > 0 && offsets[unmoved - 1].partition > highest->first;
    offsets[--place] = std::move(shift ? offsets[--unmoved] : highest->second);
    if (!shift) in_between.erase(highest);
  }
}

void OffsetTable::apply(const storage::OffsetsDeleted& record) {
  const auto topic = topics_.find(record.topic);
  if (topic == topics_.end()) return;
  std::vector removed(record.partitions.begin(), record.partitions.end());
  std::ranges::sort(removed);
  size_ -= std::erase_if(topic->second,
                         [&](const Offset& one) { return std::ranges::binary_search(removed, one.partition); });
  if (topic->second.empty()) topics_.erase(topic);
  mixed_ &= size_ > 0;
}

}  // namespace dogear::groups
