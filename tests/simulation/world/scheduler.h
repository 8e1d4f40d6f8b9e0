// Simulated time, and processes whose threads all run on one real thread. Such a thread, a fiber, runs until it sleeps,
// and the seed decides which comes next. So the product's blocking code runs as it is, and a run repeats exactly.
#pragma once

#include <ucontext.h>

#include <functional>
#include <memory>
#include <vector>

#include "base/environment.h"
#include "tests/simulation/run.h"

namespace dogear::simulation {

class Fiber;
class Process;

// There is one at a time.
class Scheduler {
 public:
  explicit Scheduler(Run& seeded);
  Scheduler(Scheduler&&) = delete;
  ~Scheduler();

  static Scheduler& current();

  Instant now() const { return now_; }
  // The event must not sleep.
  void at(Instant time, std::move_only_function<void()> event);
  // Runs events until the fiber has ended.
  void finish(const Fiber& main);

  Run& run;
  Fiber* running = nullptr;

 private:
  struct Event {
    Instant time;
    uint64_t number = 0;
    std::move_only_function<void()> action;

    bool operator<(const Event& other) const { return std::tie(other.time, other.number) < std::tie(time, number); }
  };

  Instant now_{std::chrono::hours{1}};
  uint64_t events_made_ = 0;
  std::vector<Event> events_;  // a heap
};

class Fiber : public std::enable_shared_from_this<Fiber> {
 public:
  // It must have ended before it is destroyed. An exception that escapes it fails the run.
  static std::shared_ptr<Fiber> start(Process& owner, std::function<void()> body);
  static Fiber& current() { return *Scheduler::current().running; }

  bool ended() const { return ended_; }
  // Only the fiber itself may park. It comes back at that time, or sooner if it is woken.
  void park_until(Instant time);
  void wake_by(Instant time);
  void join();

  Process& process;

 private:
  // The C++ runtime's record of the exceptions that are being handled, of which it keeps one for each real thread.
  struct Exceptions {
    void* caught = nullptr;
    unsigned uncaught = 0;
  };

  Fiber(Process& owner, std::function<void()> body);
  static void enter();
  void resume();
  void suspend();

  std::function<void()> body_;
  std::unique_ptr<char[]> stack_;  // NOLINT(modernize-avoid-c-arrays): a vector would touch every page
  ucontext_t context_{};
  ucontext_t scheduler_context_{};
  const void* scheduler_stack_ = nullptr;  // these two are for AddressSanitizer
  size_t scheduler_stack_size_ = 0;
  Exceptions exceptions_;
  Instant wake_ = never;
  uint64_t wake_number_ = 0;  // only the latest wake-up counts
  bool parked_ = true;
  bool ended_ = false;
};

class Process final : public Environment {
 public:
  explicit Process(std::string process_name) : name(std::move(process_name)) {}

  static Process& current() { return Fiber::current().process; }

  // Nothing runs in it meanwhile, though what is sent to it arrives.
  void freeze(std::chrono::milliseconds time);
  Instant frozen_until() const { return frozen_until_; }
  // It can reach nothing from here on. Its fibers run on, so that it can free its memory by stopping as usual.
  void kill();
  bool dead() const { return died_ != never; }
  Instant died() const { return died_; }

  Instant now() const override { return scheduler_.now(); }
  Timestamp wall_clock() const override;
  std::chrono::nanoseconds since_boot() const override { return now().time_since_epoch() - time_not_counted_; }
  void sleep_until(Instant time) override;
  std::unique_ptr<BackgroundThread> make_thread(const char* thread_name) override;
  Uuid random_uuid() override;

  bool is_cut_from_broker() const { return now() < cut_from_broker_until; }

  const std::string name;
  // For an instance of dogear. Its clients still reach it.
  Instant cut_from_peers_until;
  Instant cut_from_broker_until;

 private:
  Scheduler& scheduler_ = Scheduler::current();
  Instant frozen_until_;
  Instant died_ = never;
  std::chrono::nanoseconds time_not_counted_{};
};

}  // namespace dogear::simulation
