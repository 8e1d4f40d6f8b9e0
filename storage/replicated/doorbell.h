#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace dogear::storage::replicated {

// Wakes one thread. Ringing again before it has woken costs no lock.
class Doorbell {
 public:
  void ring() {
    if (rung_.exchange(true)) return;
    {
      const std::scoped_lock lock(mutex_);
    }  // the waiter is either before its check or asleep
    woken_.notify_one();
  }

  void wait(std::chrono::milliseconds longest) {
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, longest, [this] { return rung_.load(); });
    rung_.exchange(false);
  }

 private:
  std::atomic<bool> rung_ = false;
  std::mutex mutex_;
  std::condition_variable woken_;
};

}  // namespace dogear::storage::replicated
