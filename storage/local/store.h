// An open data folder, without threads: LocalLog drives it from three, and a simulation step by step.
#pragma once

#include <atomic>
#include <mutex>

#include "storage/local/compactor.h"
#include "storage/local/journal.h"
#include "storage/local/options.h"

namespace dogear::storage {

struct Recovered;

// Any thread may call any method. `journal()` has rules of its own.
class Store {
 public:
  // Creates, locks and recovers the folder.
  Store(const LocalLogOptions& options, const Replay& replay);

  Journal& journal() { return journal_; }
  uint64_t segment_bytes() const { return segment_bytes_; }

  void bind_cluster(std::string_view cluster_id);

  // Whether the disk lacks the room to compact and recover.
  bool low_on_space() const;

  bool compaction_due() const;

  // Folds the sealed journals into the segments. False if it was stopped.
  bool compact(const std::stop_token& stop = {});

  // Copies all that is durable into a new or empty folder. Compaction waits meanwhile; the journal does not.
  void backup(const Path& target);

 private:
  Store(const LocalLogOptions& options, const Folder& folder, Recovered recovered);

  const LocalLogOptions options_;
  const Folder folder_;
  const std::unique_ptr<FileSystem::Lock> lock_;
  Journal journal_;
  std::atomic<uint64_t> segment_bytes_;

  std::mutex cluster_mutex_;  // so that a restart does not wait for a compaction to learn the id
  std::string cluster_id_;

  std::mutex compactor_mutex_;
  Compactor compactor_;
};

}  // namespace dogear::storage
