// Folds sealed journals into the segments. It reads only files, and owns the manifest.
//
//   1. For each partition that the sealed journals touch, write and sync a new segment under a new name.
//   2. Replace the manifest: write a temporary file, sync it, rename it, and sync the folder.
//   3. Delete the old segments and journals.
//
// A crash before the rename leaves the old log in force. Either way, the next start deletes what the manifest does not
// name. Since compaction waits for half the segments' size in journal, it rewrites about two old bytes for each new one
// at most. It also runs when space is low, after many restarts, and at a clean stop.
#pragma once

#include <stop_token>

#include "storage/local/manifest.h"

namespace dogear::storage {

// For one thread at a time. Every method leaves the log whole when it throws, and may be tried again.
class Compactor {
 public:
  Compactor(Folder folder, Manifest manifest, size_t record_batch_bytes)
      : folder_(std::move(folder)), manifest_(std::move(manifest)), record_batch_bytes_(record_batch_bytes) {}

  const Manifest& manifest() const { return manifest_; }

  void set_cluster_id(std::string_view cluster_id);

  // Folds every journal before `end`, rewriting only the partitions that they touch. False if it was stopped.
  bool compact(JournalStart end, const std::stop_token& stop);

 private:
  bool write_segments(Manifest& next, const std::stop_token& stop);
  void install(Manifest next);

  Folder folder_;
  Manifest manifest_;
  size_t record_batch_bytes_;
  bool in_doubt_ = false;  // the disk may hold a newer manifest than `manifest_`, so the files of both must stay
};

}  // namespace dogear::storage
