#include "storage/local/local_log.h"

#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <system_error>
#include <thread>

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "storage/local/store.h"

namespace dogear::storage {
namespace {

using Clock = std::chrono::steady_clock;

// A failing compaction waits twice as long each time, up to this many check intervals.
constexpr int longest_backoff = 128;

constexpr std::chrono::microseconds gathering_time{600};  // see `take_waiting`
constexpr std::chrono::seconds stall_time{5};             // as long as Kafka lets a commit wait for its write

// Runs a Store on the three threads that LocalLog describes.
class FolderLog final : public LocalLog {
 public:
  FolderLog(const LocalLogOptions& options, const Replay& replay) : options_(options), store_(options, replay) {
    check_space();
    writer_ = start("log-writer", &FolderLog::write_changes);
    preparer_ = start("log-preparer", &FolderLog::prepare_journals);
    compactor_ = start("log-compactor", &FolderLog::compact_when_due);
  }
  FolderLog(const FolderLog&) = delete;
  FolderLog& operator=(const FolderLog&) = delete;
  ~FolderLog() override { stop_threads(); }

  int32_t partitions() const override { return options_.partitions; }
  Sequence durable() const override { return durable_; }

  Health health() const override {
    if (ended_) return Health::failed;
    return backlogged_ || low_on_space_ || without_spare_ ? Health::full : Health::writable;
  }

  // The caller's thread checks the clock, since all of the log's threads may be stuck on the disk.
  bool stalled() const override {
    const Clock::time_point since = writing_since_;
    return since != Clock::time_point{} && Clock::now() - since > stall_time;
  }

  Sequence append(int32_t partition, const Change& change) override {
    invariant(partition >= 0 && partition < options_.partitions, "a change is for a partition of the log");
    if (change.bytes().size() > max_change_size) return append_in_pieces(*this, partition, change, max_change_size);
    std::unique_lock lock(mutex_);
    const Sequence sequence = ++appended_;
    if (ended_) return sequence;
    append_entry(waiting_, {partition, change.bytes()});
    if (!backlogged_ && unsynced_bytes() > options_.max_unsynced_bytes) {
      backlogged_ = true;
      preparer_wake_.notify_one();  // to tell the listener, since the writer may be stuck in a sync
    }
    const bool wake = sequence == wake_writer_at_;
    lock.unlock();
    if (wake) writer_wake_.notify_one();
    return sequence;
  }

  void on_progress(std::function<void()> listener) override {
    const std::lock_guard lock(listener_mutex_);
    listener_ = std::move(listener);
  }

  void bind_cluster(std::string_view cluster_id) override { store_.bind_cluster(cluster_id); }
  void backup(const Path& target_directory) override { store_.backup(target_directory); }

  void close() override {
    const std::lock_guard closing(close_mutex_);
    if (closed_) return;
    std::unique_lock lock(mutex_);
    const Sequence wanted = appended_;
    // Waits for two failures to prepare a journal, since the first attempt may have begun before space was freed.
    const uint64_t give_up = spare_failures_ + 2;
    progress_.wait(lock, [&] { return durable_ >= wanted || ended_ || spare_failures_ >= give_up; });
    lock.unlock();
    stop_threads();
    if (!stats_.failure.empty()) throw std::runtime_error(stats_.failure);
    if (durable_ < wanted) throw std::runtime_error(fmt::format("the last changes are not stored: {}", spare_error_));
    store_.journal().seal();
    if (const auto error = compact({})) throw std::runtime_error(*error);
    closed_ = true;
  }

  LocalLogStats stats() const override {
    const Journal::Status journal = store_.journal().status();
    const std::lock_guard lock(mutex_);
    LocalLogStats stats = stats_;
    stats.syncs = journal.syncs;
    stats.journal_bytes = journal.disk_bytes;
    stats.segment_bytes = store_.segment_bytes();
    stats.unsynced_bytes = unsynced_bytes();
    return stats;
  }

 private:
  std::thread start(const char* name, void (FolderLog::*work)()) {
    std::thread thread(work, this);
    pthread_setname_np(thread.native_handle(), name);
    return thread;
  }

  void stop_threads() {
    {
      const std::lock_guard lock(mutex_);
      stop_.request_stop();
    }
    for (auto* wake : {&writer_wake_, &preparer_wake_, &compactor_wake_}) wake->notify_one();
    for (auto* thread : {&writer_, &preparer_, &compactor_}) {
      if (thread->joinable()) thread->join();
    }
    ended_ = true;
  }

  uint64_t unsynced_bytes() const { return waiting_.size() + taken_bytes_; }

  void tell_listener() {
    const std::lock_guard lock(listener_mutex_);
    told_health_ = health();
    if (listener_) listener_();
  }

  void write_changes() {
    protocol::Buffer taken;
    size_t count = 0;
    try {
      for (size_t written = 0; !stop_.stop_requested(); count -= written) {
        if (count == 0) count = take_waiting(taken, written);
        written = count > 0 ? write_batch(taken, count) : 0;
      }
    } catch (const std::runtime_error& error) {
      spdlog::error("the log has failed, and stores nothing until dogear is restarted: {}", error.what());
      {
        const std::lock_guard lock(mutex_);
        stats_.failure = error.what();
        ended_ = true;
      }
      progress_.notify_all();
      tell_listener();
    }
  }

  // Waits for changes, and gives their number.
  //
  // A sync takes the CPU time of ten commits, and the clients whose changes were just written are about to send more.
  // So this waits briefly until half of the active clients have a change waiting. Their sync then overlaps the other
  // half's work. A lone client never waits.
  size_t take_waiting(protocol::Buffer& taken, size_t just_written) {
    taken.trim(options_.batch_bytes);
    std::unique_lock lock(mutex_);
    const auto enough = [&] { return appended_ >= wake_writer_at_ || stop_.stop_requested(); };
    wake_writer_at_ = durable_ + (just_written + appended_ - durable_) / 2;
    writer_wake_.wait_for(lock, gathering_time, enough);
    wake_writer_at_ = durable_ + 1;
    writer_wake_.wait(lock, enough);
    taken.swap(waiting_);
    taken_bytes_ = taken.size();
    return appended_ - durable_;
  }

  // Gives the number of changes that became durable.
  size_t write_batch(protocol::Buffer& taken, size_t count) {
    Journal& journal = store_.journal();
    if (writing_since_.load() == Clock::time_point{}) writing_since_ = Clock::now();
    const Journal::Written written = journal.write(taken.view(), count);
    if (written.entries > 0) writing_since_ = Clock::time_point{};
    taken.consume(written.bytes);

    std::unique_lock lock(mutex_);
    taken_bytes_ = taken.size();
    if (unsynced_bytes() <= options_.max_unsynced_bytes) backlogged_ = false;
    durable_ += written.entries;
    const bool needs_spare = !journal.has_spare();
    lock.unlock();
    if (needs_spare) preparer_wake_.notify_one();
    if (written.entries > 0) {
      tell_listener();
      progress_.notify_all();
    } else {
      lock.lock();
      writer_wake_.wait(lock, [&] { return journal.has_spare() || stop_.stop_requested(); });
    }
    return written.entries;
  }

  void prepare_journals() {
    while (!stop_.stop_requested()) {
      if (!store_.journal().has_spare()) prepare_spare();
      check_space();
      if (health() != told_health_) tell_listener();

      std::unique_lock lock(mutex_);
      if (compaction_wanted()) compactor_wake_.notify_one();
      preparer_wake_.wait_for(lock, options_.check_interval, [&] {
        return stop_.stop_requested() || health() != told_health_ || (!without_spare_ && !store_.journal().has_spare());
      });
    }
  }

  // A failure here harms nothing that was written, and the next try begins with a new file.
  void prepare_spare() {
    std::string error;
    try {
      store_.journal().prepare_spare();
    } catch (const std::runtime_error& failure) {
      error = failure.what();
    }
    const bool failed = !error.empty();
    if (without_spare_.exchange(failed) != failed) {
      failed ? spdlog::warn("commits are refused until the log has a new journal file: {}", error)
             : spdlog::info("the log has a new journal file");
    }
    {
      const std::lock_guard lock(mutex_);
      spare_failures_ += failed;
      spare_error_ = std::move(error);
    }
    writer_wake_.notify_one();
    progress_.notify_all();
  }

  void check_space() {
    bool low = false;
    try {
      low = store_.low_on_space();
    } catch (const std::system_error& error) {
      spdlog::debug("{}", error.what());  // a disk that is really gone fails its writes too
      return;
    }
    if (low_on_space_.exchange(low) == low) return;
    if (low) {
      spdlog::warn("commits are refused until the disk of {} has {} MiB free", options_.directory.native(),
                   options_.reserve_bytes / mebibyte + store_.segment_bytes() / mebibyte + 1);
    } else {
      spdlog::info("the disk of {} has room again", options_.directory.native());
    }
  }

  bool compaction_wanted() const {
    if (ended_) return false;
    return store_.compaction_due() || ((low_on_space_ || without_spare_) && store_.journal().status().sealed_files > 0);
  }

  void compact_when_due() {
    const auto stopped = [&] { return stop_.stop_requested(); };
    for (int backoff = 1;;) {
      std::unique_lock lock(mutex_);
      compactor_wake_.wait(lock, [&] { return stopped() || compaction_wanted(); });
      if (stopped()) return;
      lock.unlock();
      if (const auto error = compact(stop_.get_token())) {
        spdlog::error("compaction failed, and will be tried again: {}", *error);
        lock.lock();
        compactor_wake_.wait_for(lock, backoff * options_.check_interval, stopped);
        backoff = std::min(2 * backoff, longest_backoff);
      } else {
        backoff = 1;
      }
    }
  }

  // Gives the error, if there is one.
  std::optional<std::string> compact(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    stats_.compaction_running = true;
    lock.unlock();

    const auto began = Clock::now();
    bool done = false;
    std::optional<std::string> error;
    try {
      done = store_.compact(stop);
      spdlog::debug("compaction took {} ms, and left {} bytes of segments",
                    (Clock::now() - began) / std::chrono::milliseconds(1), store_.segment_bytes());
    } catch (const std::exception& failure) {
      error = failure.what();
    }
#ifdef __GLIBC__
    malloc_trim(0);  // or the process would stay as large as its largest compaction
#endif

    lock.lock();
    stats_.compaction_running = false;
    stats_.compactions_done += done;
    stats_.compactions_failed += error.has_value();
    if (done || error) stats_.last_compaction_error = error.value_or("");
    return error;
  }

  const LocalLogOptions options_;
  mutable Store store_;

  std::atomic<Sequence> durable_ = 0;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> backlogged_ = false;
  std::atomic<bool> low_on_space_ = false;
  std::atomic<bool> without_spare_ = false;
  std::atomic<Clock::time_point> writing_since_;  // zero between batches

  // Never held during I/O. It is aligned to keep it off the cache line of the atomics above, which every commit reads.
  alignas(64) mutable std::mutex mutex_;
  protocol::Buffer waiting_;
  Sequence appended_ = 0;
  uint64_t taken_bytes_ = 0;
  Sequence wake_writer_at_ = 0;
  uint64_t spare_failures_ = 0;
  std::string spare_error_;
  LocalLogStats stats_;
  std::condition_variable writer_wake_;
  std::condition_variable preparer_wake_;
  std::condition_variable compactor_wake_;
  std::condition_variable progress_;  // for `close`

  std::mutex listener_mutex_;
  std::function<void()> listener_;
  std::atomic<Health> told_health_ = Health::writable;

  std::mutex close_mutex_;
  bool closed_ = false;

  std::stop_source stop_;
  std::thread writer_;
  std::thread preparer_;
  std::thread compactor_;
};

}  // namespace

std::unique_ptr<LocalLog> LocalLog::open(const LocalLogOptions& options, const Replay& replay) {
  try {
    return std::make_unique<FolderLog>(options, replay);
  } catch (const std::system_error& error) {
    const bool denied = error.code() == std::errc::permission_denied ||
                        error.code() == std::errc::operation_not_permitted ||
                        error.code() == std::errc::read_only_file_system;
    throw std::runtime_error(fmt::format("data folder {} {}: {}", options.directory.native(),
                                         denied ? "is not writable" : "cannot be opened", error.what()));
  }
}

}  // namespace dogear::storage
