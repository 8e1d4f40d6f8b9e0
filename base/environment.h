// The clocks, threads and random numbers that the coordinator, the relay and the replicated log use. Tests substitute
// simulated ones.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "protocol/types.h"

namespace dogear {

// A thread that does some work in rounds, and sleeps between them.
class BackgroundThread {
 public:
  // Gives the time for the next round. The token says that the thread is being stopped.
  using Round = std::function<Instant(const std::stop_token&)>;

  virtual ~BackgroundThread() = default;  // stops it

  virtual void start(Instant first, Round round) = 0;
  virtual void stop() = 0;  // waits for the round that is under way
  // Cuts the current sleep short, or else the next. Any thread may call it, whether or not this one runs.
  virtual void wake_by(Instant time) = 0;
};

class Environment {
 public:
  virtual ~Environment() = default;

  virtual Instant now() const = 0;
  virtual Timestamp wall_clock() const = 0;
  virtual std::chrono::nanoseconds since_boot() const = 0;  // unlike `now`, it counts while the machine is suspended
  virtual void sleep_until(Instant time) = 0;               // blocks, so it is not for network threads
  void sleep_for(std::chrono::milliseconds time) { sleep_until(now() + time); }

  virtual std::unique_ptr<BackgroundThread> make_thread(const char* name) = 0;
  virtual Uuid random_uuid() = 0;
  uint64_t random_number();
};

Environment& real_environment();

}  // namespace dogear
