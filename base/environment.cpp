#include "base/environment.h"

#include <pthread.h>

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <boost/uuid/random_generator.hpp>

namespace dogear {

namespace {

class RealThread final : public BackgroundThread {
 public:
  explicit RealThread(const char* name) : name_(name) {}

  void start(Instant first, Round round) override {
    thread_ = std::jthread([this, first, work = std::move(round)](const std::stop_token& stop) {
      for (Instant next = first; sleep_until(next, stop);) next = work(stop);
    });
    pthread_setname_np(thread_.native_handle(), name_);
  }

  void stop() override { thread_ = {}; }

  void wake_by(Instant time) override {
    const std::scoped_lock lock(mutex_);
    if (time >= wake_) return;
    wake_ = time;
    changed_.notify_one();
  }

 private:
  // False if it was told to stop.
  bool sleep_until(Instant latest, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    wake_ = std::min(wake_, latest);
    for (Instant planned = wake_; changed_.wait_until(lock, stop, planned, [&] { return wake_ < planned; });)
      planned = wake_;
    wake_ = never;
    return !stop.stop_requested();
  }

  const char* name_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Instant wake_ = never;
  std::jthread thread_;
};

class RealEnvironment final : public Environment {
 public:
  Instant now() const override { return Instant::clock::now(); }
  Timestamp wall_clock() const override {
    return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  }
  void sleep_until(Instant time) override { std::this_thread::sleep_until(time); }
  std::unique_ptr<BackgroundThread> make_thread(const char* name) override {
    return std::make_unique<RealThread>(name);
  }

  std::chrono::nanoseconds since_boot() const override {
    timespec time{};
    clock_gettime(CLOCK_BOOTTIME, &time);
    return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
  }

  Uuid random_uuid() override {
    Uuid id;
    std::ranges::copy(boost::uuids::random_generator()(), id.bytes.begin());
    return id;
  }
};

}  // namespace

// A UUID has some fixed bits in each half, but not in the same places, so the XOR of its halves is all random.
uint64_t Environment::random_number() {
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(random_uuid().bytes);
  return halves[0] ^ halves[1];
}

Environment& real_environment() {
  static RealEnvironment environment;
  return environment;
}

}  // namespace dogear
