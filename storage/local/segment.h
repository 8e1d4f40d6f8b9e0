// A segment holds the live records of one partition, as Kafka's record batches of version 2.
//
// They are uncompressed, and have no timestamps or index files. Each live key is there once, and there are no
// tombstones. Offsets and groups have Kafka's own key types, except that KIP-848 groups lack the metadata hash, which
// only a broker can compute. dogear's own records have key types from 1000, which Kafka's readers skip. Such a key is
// the type (int16), the group and the key's fields; its value is version 0 in Kafka's flexible encoding.
#pragma once

#include <functional>

#include "storage/local/folder.h"
#include "storage/local/manifest.h"
#include "storage/records/change.h"

namespace dogear::storage {

class SegmentWriter {
 public:
  SegmentWriter(File& file, uint64_t base_offset, size_t batch_size)
      : file_(file), batch_size_(batch_size), info_{.base_offset = base_offset} {}

  // A segment holds no deletions.
  void add(const Record& record);

  // Writes what is left. It does not sync.
  SegmentInfo finish();

 private:
  void add_offsets(const OffsetsCommitted& record);
  void add_pair(std::string_view key, std::string_view value);
  void end_batch();
  void flush();

  File& file_;
  size_t batch_size_;
  SegmentInfo info_;
  protocol::Buffer key_;
  protocol::Buffer value_;
  protocol::Buffer records_;
  int32_t record_count_ = 0;
  protocol::Buffer batches_;
};

// Gives neighbouring offsets that were committed together as one record. Throws Damage.
void read_segment(const Folder& folder, int32_t partition, const SegmentInfo& info, const RecordVisitor& visit);

// For repair: reads every intact batch, and tells `skipped` of the bytes between them.
void salvage_segment(FileReader& file, const RecordVisitor& visit,
                     const std::function<void(uint64_t begin, uint64_t end)>& skipped);

}  // namespace dogear::storage
