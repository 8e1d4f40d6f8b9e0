// The journal's writing end: the file in use, the spare that follows it, and the sealed files before it.
#pragma once

#include <map>
#include <mutex>
#include <random>

#include "storage/local/journal_file.h"
#include "storage/local/manifest.h"
#include "storage/local/options.h"

namespace dogear::storage {

// It has no threads. One thread may `write` while another calls `prepare_spare`, and any may call the rest.
class Journal {
 public:
  using Sizes = std::map<uint64_t, uint64_t>;  // of files, by number

  struct Written {
    size_t bytes = 0;
    size_t entries = 0;
  };

  struct Status {
    JournalStart active;
    uint64_t durable_bytes = 0;  // of the active file
    uint64_t next_batch = 0;
    uint64_t sealed_files = 0;
    uint64_t sealed_bytes = 0;
    uint64_t disk_bytes = 0;
    uint64_t syncs = 0;
  };

  // Creates the file that `start` names. `sealed` are the files before it.
  Journal(Folder folder, const LocalLogOptions& options, JournalStart start, Sizes sealed);

  // Makes as many of these `count` entries durable as fit one batch, with one write and one sync. Writes none if it
  // needs a spare first. Must not be called again once it has thrown.
  Written write(std::string_view entries, size_t count);

  bool has_spare() const;

  // May be tried again after a failure.
  void prepare_spare();

  // Seals all that was written, for a last compaction. Nothing can be written afterwards.
  void seal();

  // Compaction has removed the files before this one.
  void forget_before(uint64_t file);

  Status status() const;

 private:
  struct Prepared {
    JournalHeader header;
    std::unique_ptr<File> file;
  };

  uint64_t room() const;
  bool switch_to_spare(uint64_t batch_size);
  void activate(Prepared next);

  const Folder folder_;
  const LocalLogOptions options_;

  // For the thread that calls `write`.
  protocol::Buffer batch_;

  // For the thread that calls `prepare_spare`.
  std::mt19937 salts_;
  uint64_t next_file_;
  uint64_t next_size_;

  mutable std::mutex mutex_;
  Prepared active_;  // only the writer changes it and `status_`, so it reads both without the lock
  Status status_;
  std::optional<Prepared> spare_;
  uint64_t waiting_batch_size_ = 0;  // which the next spare must hold
  Sizes sizes_;
};

}  // namespace dogear::storage
