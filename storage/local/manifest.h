// The manifest says which files are the log. Replacing it is what makes a compaction take effect.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "storage/local/folder.h"

namespace dogear::storage {

// A partition's one segment. Without records it has no file.
struct SegmentInfo {
  uint64_t base_offset = 0;
  uint64_t records = 0;
  uint64_t bytes = 0;

  static void fields(auto& wire, auto& self) {
    wire(self.base_offset);
    wire(self.records);
    wire(self.bytes);
  }
};

// Where a journal file begins: its number, and that of its first batch. Both count up for the life of the folder.
struct JournalStart {
  uint64_t file = 0;
  uint64_t batch = 1;
};

struct Manifest {
  static constexpr std::string_view magic = "dogear-m";

  std::string cluster_id;             // empty until the cluster is known
  JournalStart journal;               // the segments hold all that came before; this file always exists
  std::vector<SegmentInfo> segments;  // by partition

  int32_t partitions() const { return static_cast<int32_t>(segments.size()); }
  uint64_t segment_bytes() const;

  static void fields(auto& wire, auto& self) {
    wire(self.cluster_id);
    wire(self.journal.file);
    wire(self.journal.batch);
    wire(self.segments);
  }
};

Manifest read_manifest(const Folder& folder);
void write_manifest(const Folder& folder, const Manifest& manifest);

// Removes the segments that the manifest does not name, and the journals before its first. The manifest must be
// durable.
void remove_leftovers(const Folder& folder, const Manifest& manifest);

}  // namespace dogear::storage
