// The local log's settings.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "storage/local/file_system.h"
#include "storage/records/change.h"

namespace dogear::storage {

constexpr int32_t max_partitions = 10'000;

struct LocalLogOptions {
  std::filesystem::path directory;
  int32_t partitions = 50;

  // The log is full while the disk has less free than this plus what a compaction rewrites, or while more than
  // `max_unsynced_bytes` wait for the disk.
  uint64_t reserve_bytes = 64 * mebibyte;
  uint64_t max_unsynced_bytes = 64 * mebibyte;

  // Compaction waits for this much sealed journal, and for half the size of the segments.
  uint64_t compaction_bytes = 32 * mebibyte;

  // Journal files grow from the first size to the second, so that a start does not wait for a large one.
  uint64_t first_journal_bytes = 256 * kibibyte;
  uint64_t journal_bytes = 8 * mebibyte;

  // The most that one sync covers, unless a single change is larger.
  uint32_t batch_bytes = 2 * mebibyte;

  // Batches never share a block, so it must be at least the disk's physical sector. A power of two.
  uint32_t block_bytes = 4096;

  // Segments are cut into record batches of about this size.
  uint32_t record_batch_bytes = 64 * kibibyte;

  // How often free space is measured, and how soon failed background work is first tried again.
  std::chrono::milliseconds check_interval{250};

  // For simulations.
  FileSystem* file_system = &posix_file_system();
  std::optional<uint32_t> salt_seed;
};

}  // namespace dogear::storage
