#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace dogear::storage::replicated {

// Wakes one thread. Waking it again before it has woken costs no lock.
class WakeSignal {
 public:
  void wake() {
    if (woken_up_.exchange(true)) return;
    {
      const std::scoped_lock lock(mutex_);
    }  // the waiter is either before its check or asleep
    woken_.notify_one();
  }

  void wait(std::chrono::milliseconds longest) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, longest, [this] { return woken_up_.load(); });
    woken_up_.exchange(false);
  }

 private:
  std::atomic<bool> woken_up_ = false;
  std::mutex mutex_;
  std::condition_variable woken_;
};

}  // namespace dogear::storage::replicated
