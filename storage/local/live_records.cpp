#include "storage/local/live_records.h"

#include <algorithm>

#include "storage/local/segment.h"

namespace dogear::storage {
namespace {

// Abseil may be built with a string_view of its own.
absl::string_view lookup(std::string_view name) { return {name.data(), name.size()}; }

// A hash table's order differs from run to run. A segment's bytes should not.
template <class Map>
auto sorted(const Map& map, auto order) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::sort(entries.begin(), entries.end(), [&](const auto* a, const auto* b) { return order(*a) < order(*b); });
  return entries;
}

auto by_name(const auto& map) {
  return sorted(map, [](const auto& entry) { return std::string_view(entry.first); });
}

}  // namespace

void LiveRecords::apply(const Record& record) {
  std::visit([this](const auto& one) { update(one); }, record);
}

LiveRecords::Offsets& LiveRecords::offsets_of(std::string_view group, std::string_view topic) {
  return groups_[lookup(group)][lookup(topic)];
}

void LiveRecords::update(const OffsetsCommitted& record) {
  Offsets& offsets = offsets_of(record.group, record.topic);
  if (offsets.empty()) offsets.reserve(record.partitions.size());
  offset_count_ -= offsets.size();
  for (const PartitionOffset& one : record.partitions) {
    Offset& stored = offsets[one.partition];
    stored.offset = one.offset;
    stored.leader_epoch = one.leader_epoch;
    stored.topic_id = record.topic_id;
    stored.commit_time = record.commit_time;
    stored.expire_time = record.expire_time;
    if (!one.metadata.empty() || !stored.metadata.empty()) stored.metadata = one.metadata;
  }
  offset_count_ += offsets.size();
}

void LiveRecords::update(const OffsetsDeleted& record) {
  Offsets& offsets = offsets_of(record.group, record.topic);
  for (const int32_t partition : record.partitions) offset_count_ -= offsets.erase(partition);
}

void LiveRecords::update(const KeyValue& record) {
  if (record.value) {
    values_[lookup(record.key)] = *record.value;
  } else {
    values_.erase(lookup(record.key));
  }
}

// Offsets that were committed together stay together, so that they are stored and replayed as one record.
void LiveRecords::visit_offsets(const RecordVisitor& visitor, std::string_view group, std::string_view topic,
                                const Offsets& offsets) {
  const auto commit_of = [](const Offset& one) { return std::tie(one.commit_time, one.topic_id, one.expire_time); };
  const auto entries = sorted(offsets, [](const auto& one) { return std::pair(one.second.commit_time, one.first); });
  std::vector<PartitionOffset> together;
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto& [partition, stored] = *entries[i];
    together.push_back({partition, stored.leader_epoch, stored.offset, stored.metadata});
    if (i + 1 < entries.size() && commit_of(entries[i + 1]->second) == commit_of(stored)) continue;
    visitor(OffsetsCommitted{group, topic, stored.topic_id, stored.commit_time, stored.expire_time, together});
    together.clear();
  }
}

void LiveRecords::visit(const RecordVisitor& visitor) const {
  for (const auto* entry : by_name(values_)) visitor(KeyValue{entry->first, entry->second});
  for (const auto* group : by_name(groups_)) {
    for (const auto* topic : by_name(group->second)) visit_offsets(visitor, group->first, topic->first, topic->second);
  }
}

SegmentInfo LiveRecords::write(const Folder& folder, int32_t partition, uint64_t base_offset, size_t batch_size) const {
  if (offset_count_ == 0 && values_.empty()) return {.base_offset = base_offset};
  folder.files().create_directory(folder.partition(partition));
  const auto file = folder.files().create(folder.segment(partition, base_offset));
  SegmentWriter writer(*file, base_offset, batch_size);
  visit([&](const Record& record) { writer.add(record); });
  const SegmentInfo info = writer.finish();
  file->sync();
  folder.files().sync_directory(folder.partition(partition));
  return info;
}

void ChangesByPartition::add(const Entry& entry) {
  // Chunks double up to this size. One growing buffer would be copied, and leave the allocator holding large blocks.
  constexpr size_t largest_chunk = 64 * kibibyte;
  if (entry.change.empty()) return;
  std::vector<std::string>& chunks = chunks_[entry.partition];
  if (chunks.empty() || chunks.back().size() + entry.change.size() > chunks.back().capacity()) {
    const size_t size = chunks.empty() ? 0 : std::min(2 * chunks.back().capacity(), largest_chunk);
    chunks.emplace_back().reserve(std::max(size, entry.change.size()));
  }
  chunks.back() += entry.change;
}

void ChangesByPartition::move_into(LiveRecords& records, int32_t partition) {
  const RecordVisitor apply = [&](const Record& record) { records.apply(record); };
  for (const std::string& chunk : std::exchange(chunks_[partition], {})) Change::read(chunk, apply);
}

}  // namespace dogear::storage
