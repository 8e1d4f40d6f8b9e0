// The log in a folder on this machine.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "storage/local/options.h"
#include "storage/log.h"

namespace dogear::storage {

struct LocalLogStats {
  uint64_t syncs = 0;          // of the journal: one for each batch
  uint64_t journal_bytes = 0;  // on disk now
  uint64_t segment_bytes = 0;  // on disk now
  uint64_t unsynced_bytes = 0;
  uint64_t compactions_done = 0;
  uint64_t compactions_failed = 0;
  bool compaction_running = false;
  std::string last_compaction_error;  // empty once a later one succeeds
  std::string failure;                // why the health is `failed`
};

// Has three threads: one writes and syncs, one prepares journal files and watches the free space, one compacts.
// Its own methods may be called from any thread, wait for the disk, and throw std::runtime_error with one line.
class LocalLog : public Log {
 public:
  // Creates and locks the folder, recovers, and replays everything in order on the calling thread. `replay` may
  // refuse a record by throwing protocol::Malformed.
  static std::unique_ptr<LocalLog> open(const LocalLogOptions& options, const Replay& replay);

  // Changes are numbered from 1, across all partitions. Every one up to this survives a crash.
  virtual Sequence durable() const = 0;

  WriteStatus status(Sequence sequence) const final {
    const bool failed = health() == Health::failed;  // first, since the last sync may come just before a close
    return sequence <= durable() ? WriteStatus::durable : failed ? WriteStatus::lost : WriteStatus::pending;
  }
  bool leased(int32_t /*partition*/) const final { return true; }

  // Called once the cluster is reachable and before the first append. A new folder durably records the id. A folder
  // with another id throws, and keeps its records.
  virtual void bind_cluster(std::string_view cluster_id) = 0;

  // Makes all appended changes durable, compacts everything into the segments and stops the threads. The health is
  // `failed` afterwards. The destructor, which frees the lock, stops without writing or compacting.
  virtual void close() = 0;

  // Copies at least all that is durable now into a new or empty folder, which `open` accepts. Appends carry on.
  virtual void backup(const std::filesystem::path& target_directory) = 0;

  // Does not wait for the disk.
  virtual LocalLogStats stats() const = 0;
};

}  // namespace dogear::storage
