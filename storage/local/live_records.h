// What compaction holds in memory: the journal's changes by partition, and the live records of one partition.
#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "storage/local/journal_file.h"
#include "storage/local/manifest.h"
#include "storage/records/change.h"

namespace dogear::storage {

// The last value of each key.
class LiveRecords {
 public:
  void apply(const Record& record);

  // Gives each live key once, in the same order every time.
  void visit(const RecordVisitor& visitor) const;

  // Writes a segment, unless nothing is live, and syncs it and its name. The name of the partition's directory is
  // left for the caller to sync.
  SegmentInfo write(const Folder& folder, int32_t partition, uint64_t base_offset, size_t batch_size) const;

 private:
  struct Offset {
    int64_t offset = 0;
    int32_t leader_epoch = 0;
    Uuid topic_id;
    Timestamp commit_time;
    std::optional<Timestamp> expire_time;
    std::string metadata;
  };
  using Offsets = absl::flat_hash_map<int32_t, Offset>;
  template <class Value>
  using ByName = absl::flat_hash_map<std::string, Value>;

  void update(const OffsetsCommitted& record);
  void update(const OffsetsDeleted& record);
  void update(const KeyValue& record);
  Offsets& offsets_of(std::string_view group, std::string_view topic);
  static void visit_offsets(const RecordVisitor& visitor, std::string_view group, std::string_view topic,
                            const Offsets& offsets);

  ByName<ByName<Offsets>> groups_;
  ByName<std::string> values_;
  size_t offset_count_ = 0;
};

// Keeps changes in their compact encoding until their partition's turn comes.
class ChangesByPartition {
 public:
  explicit ChangesByPartition(int32_t partitions) : chunks_(partitions) {}

  void add(const Entry& entry);
  bool has(int32_t partition) const { return !chunks_[partition].empty(); }

  // Applies the partition's changes in order, and frees them.
  void move_into(LiveRecords& records, int32_t partition);

 private:
  std::vector<std::vector<std::string>> chunks_;
};

}  // namespace dogear::storage
