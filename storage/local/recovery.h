// Reading a folder back, and making what was read durable before anything depends on it.
//
// A start reads the segments, then the journals, and changes nothing until every checksum, size and batch number has
// passed. Wrong bytes count as a torn batch only if they come after the last intact batch, fit within one batch, and
// have no batch header after them.
//
// It then syncs every file, and replaces the journals that were still open with closed copies. After a failed sync,
// Linux can go on showing bytes that never reach the disk; a fresh copy makes them durable before any client sees them.
#pragma once

#include <optional>

#include "storage/local/journal.h"
#include "storage/local/manifest.h"
#include "storage/local/options.h"

namespace dogear::storage {

// The last batch of a crashed process, if it reached the disk only in part.
struct TornTail {
  static constexpr std::string_view magic = "dogear-t";

  uint64_t journal = 0;
  uint64_t position = 0;
  Bytes bytes;

  static void fields(auto& wire, auto& self) {
    wire(self.journal);
    wire(self.position);
    wire(self.bytes);
  }
};

struct JournalScan {
  struct ScannedFile {
    JournalHeader header;
    uint64_t end = 0;  // of its last intact batch
  };

  std::vector<ScannedFile> files;
  JournalStart next;
  std::optional<TornTail> torn;
};

// Throws for a folder that holds no log, not even a damaged one.
void require_log(const Folder& folder);

// These two only read. They throw Damage, and std::runtime_error for what a newer release wrote.
JournalScan read_journals(const Folder& folder, const Manifest& manifest, uint64_t end_file, const EntryVisitor& visit);
JournalScan read_log(const Folder& folder, const Manifest& manifest, const Replay& replay);

struct Recovered {
  std::unique_ptr<FileSystem::Lock> lock;
  Manifest manifest;
  JournalStart next;
  Journal::Sizes journals;
};

// Creates, locks and replays the folder. It changes no file of a folder that it refuses.
Recovered recover(const Folder& folder, int32_t partitions, const Replay& replay);

}  // namespace dogear::storage
