#include "proxy/groups/state/upstream_copy.h"

#include <algorithm>

#include "proxy/groups/common/packing.h"

namespace dogear::groups {
namespace {

enum CopyFlag { is_removed = 1, was_sent = 2, was_imported = 4 };

}  // namespace

const UpstreamCopy::Partitions& UpstreamCopy::Topic::unpacked() const {
  if (!unpacked_.empty()) return unpacked_;
  Unpacker numbers(packed_);
  unpacked_.resize(numbers.next());
  for (int32_t index = 0; Partition & one : unpacked_) {
    const int64_t flags = numbers.next();
    one.index = index = static_cast<int32_t>(numbers.next(index));
    one.removed = (flags & is_removed) != 0;
    one.seen = numbers.next();
    if ((flags & was_sent) != 0) one.sent = numbers.next();
    if ((flags & was_imported) != 0) one.imported = Timestamp{std::chrono::milliseconds{numbers.next()}};
  }
  return unpacked_;
}

void UpstreamCopy::apply(const storage::Stored<storage::UpstreamCopyRecord, storage::TopicKey>& stored) {
  const std::string name(stored.key.topic);
  ++version_;
  if (!stored.bytes) return void(topics_.erase(name));
  const Partitions partitions = std::move(stored.value()->partitions);
  Packer numbers;
  numbers.add(std::ssize(partitions));
  for (int32_t index = 0; const Partition& one : partitions) {
    const bool sent = one.sent != Partition::none;
    numbers.add((one.removed ? is_removed : 0) | (sent ? was_sent : 0) | (one.imported ? was_imported : 0));
    numbers.add(one.index, std::exchange(index, one.index));
    numbers.add(one.seen);
    if (sent) numbers.add(one.sent);
    if (one.imported) numbers.add(one.imported->time_since_epoch().count());
  }
  Topic& topic = topics_[name];
  numbers.copy_to(topic.packed_);
  topic.unpacked_ = Partitions();
}

void UpstreamCopy::pack() {
  for (auto& [name, topic] : topics_) topic.unpacked_ = Partitions();
}

std::span<const UpstreamCopy::Partition> UpstreamCopy::of(std::string_view topic) const {
  const auto found = topics_.find(topic);
  return found == topics_.end() ? std::span<const Partition>{} : found->second.unpacked();
}

const UpstreamCopy::Partition* UpstreamCopy::find(std::span<const Partition> all, int32_t partition) {
  const auto found = std::ranges::lower_bound(all, partition, {}, &Partition::index);
  return found != all.end() && found->index == partition ? &*found : nullptr;
}

}  // namespace dogear::groups
