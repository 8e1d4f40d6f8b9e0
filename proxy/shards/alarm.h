#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace dogear::shards {

// Lets one background thread sleep, and any other wake it sooner.
class Alarm {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  // Holds for the current sleep, or else the next.
  void ring_by(Instant time) {
    const std::scoped_lock lock(mutex_);
    if (time >= time_) return;
    time_ = time;
    changed_.notify_one();
  }

  // False if it was told to stop.
  bool wait_until(Instant latest, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    time_ = std::min(time_, latest);
    for (Instant planned = time_; changed_.wait_until(lock, stop, planned, [&] { return time_ < planned; });) {
      planned = time_;
    }
    time_ = Instant::max();
    return !stop.stop_requested();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Instant time_ = Instant::max();
};

}  // namespace dogear::shards
