// Reads a stopped data folder without changing it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "storage/local/options.h"

namespace dogear::storage {

struct FolderReport {
  // The incomplete last batch of a crash. It is no damage: the next start saves and drops it.
  struct Torn {
    Path file;
    uint64_t position = 0;
    uint64_t bytes = 0;
  };

  std::string cluster_id;  // empty if the folder has never met its cluster
  int32_t partitions = 0;
  uint64_t segments = 0;
  uint64_t segment_records = 0;
  uint64_t segment_bytes = 0;
  uint64_t journals = 0;
  uint64_t journal_batches = 0;
  uint64_t journal_bytes = 0;
  std::optional<Torn> torn;
};

// Gives `replay` what a start would: the segments by partition, then the journal in order, deletions and overwritten
// values included. Throws std::runtime_error with one line, which names the file and position of any damage.
FolderReport read_folder(const Path& directory, const Replay& replay, FileSystem& files = posix_file_system());

// The same checks, without the records.
FolderReport verify_folder(const Path& directory, FileSystem& files = posix_file_system());

}  // namespace dogear::storage
