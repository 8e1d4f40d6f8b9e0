#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <string>

#include "storage/log.h"

namespace dogear::storage::replicated {

// Numbers one partition's changes, holds them until they are sent, and knows whether they are durable. Any thread may
// append and ask. The rest is for the log's thread.
class PendingWrites {
 public:
  struct Appended {
    uint64_t number = 0;
    bool awaited = false;  // wake the log's thread: this begins a batch, or makes `has_all_expected` true
  };

  // `unacknowledged` counts bytes, and is shared by all partitions.
  explicit PendingWrites(std::atomic<uint64_t>& unacknowledged) : unacknowledged_(unacknowledged) {}

  // While this is closed, the change is lost at once.
  Appended append(std::string_view change);

  // Takes no lock, unless changes were lost since that one was appended.
  Log::WriteStatus status(uint64_t number) const;

  void open();
  bool waiting() const { return waiting_; }

  // Whether as many changes have been appended since the last acknowledgement as it covered. If so, the clients that
  // were answered then have probably all come back.
  bool has_all_expected() const;

  // Swaps the waiting changes into `batch`.
  void take(std::string& batch);

  // What was taken is durable. Returns whether that was anything.
  bool acknowledge();

  // Loses everything that is pending.
  void close();

 private:
  void lose_pending();

  std::atomic<uint64_t>& unacknowledged_;
  std::atomic<uint64_t> settled_ = 0;  // no change up to this is pending
  std::atomic<uint64_t> last_lost_ = 0;
  std::atomic<bool> waiting_ = false;
  uint64_t taken_ = 0;
  size_t taken_bytes_ = 0;

  mutable std::mutex mutex_;
  bool open_ = false;
  uint64_t appended_ = 0;
  uint64_t expected_ = 0;
  std::string changes_;
  std::deque<std::pair<uint64_t, uint64_t>> lost_;  // ranges of change numbers, both ends included
};

}  // namespace dogear::storage::replicated
