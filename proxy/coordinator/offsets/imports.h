#pragma once

#include <deque>
#include <mutex>
#include <set>

#include "proxy/coordinator/edits.h"
#include "proxy/coordinator/runtime/shard_access.h"

namespace dogear::coordinator {

// Makes an import of many groups all-or-nothing. Each group's change carries the import's batch number. The log
// partition of the empty group id records that number as open, from before the first change until after the last. Only
// that partition's owner runs imports, so a batch that is open there but not running here was cut short, and is taken
// back.
class Imports {
 public:
  using TakeBack = std::function<void(int64_t batch)>;

  explicit Imports(Shards& shards) : shards_(shards) {}

  void run(const ShardAccess& access, const ImportSteps& steps);

  std::vector<int64_t> abandoned(const ShardAccess& access);  // none unless this instance has that partition
  void take_back_abandoned(const TakeBack& take_back);        // throws if that fails
  // Tries `take_back_abandoned` now, and then periodically on a thread of its own.
  void start_recovery(TakeBack take_back);
  void stop_recovery() { thread_->stop(); }

  // An instance may still be applying its part of an import that is being taken back. Cancelling stops that.
  void cancel(int64_t batch);
  bool is_cancelled(int64_t batch);

 private:
  void set_open(const ShardAccess& access, int64_t batch, bool open) const;

  Shards& shards_;
  std::mutex mutex_;
  std::set<int64_t> running_;
  std::deque<int64_t> cancelled_;  // the latest
  const std::unique_ptr<BackgroundThread> thread_ = shards_.environment().make_thread("imports");
};

}  // namespace dogear::coordinator
