// One group on the real Shards, with a clock and a log that move only when they are told to. So a check can stop
// between any two steps, which the world's clients cannot.
#pragma once

#include <deque>

#include "proxy/coordinator/runtime/shard_access.h"
#include "storage/local/store.h"
#include "tests/simulation/rebalances/stored_state.h"
#include "tests/simulation/run.h"
#include "tests/unit/storage/simulated_disk.h"

namespace dogear::simulation {

// Throws Violation if stored state changes without a record, or if a recovery finds a state that was never live or is
// older than the last durable one.
class Node final : Environment, storage::Log {
 public:
  using Action = std::function<void()>;
  using Response = decltype(groups::Reply::response);

  Node(Run& run, GroupId group);

  const GroupId& group() const { return group_; }
  Instant now() const override { return now_; }

  void step(const std::function<void(groups::StepContext&, groups::Group&)>& action);
  void set_grace(std::chrono::seconds grace);  // by a policy
  void look(const std::function<void(const groups::Group&)>& read);

  // For a request that a later step may answer. `deliver` runs after that step.
  void ask(std::function<void(const Response&)> deliver,
           const std::function<void(groups::StepContext&, groups::Group&, groups::RequestId)>& action);
  int unanswered() const { return unanswered_; }

  // Runs the action once all that the last step could see is durable. A crash drops it.
  void when_durable(Action action);

  void advance(std::chrono::milliseconds time);
  void write(size_t max_changes = SIZE_MAX);
  void compact();

  // A kill or a power loss, perhaps in the middle of a write or a compaction, and then a start.
  void crash();

 private:
  class Thread;

  Timestamp wall_clock() const override;
  std::chrono::nanoseconds since_boot() const override { return now_.time_since_epoch(); }
  void sleep_until(Instant /*time*/) override { throw Violation("a step sleeps"); }
  std::unique_ptr<BackgroundThread> make_thread(const char* name) override;
  Uuid random_uuid() override { throw Violation("a step is not a function of its input"); }

  int32_t partitions() const override { return 1; }
  storage::Sequence append(int32_t partition, const storage::Change& change) override;
  WriteStatus status(storage::Sequence sequence) const override {
    return sequence <= durable_ ? WriteStatus::durable : WriteStatus::pending;
  }
  bool leased(int32_t /*partition*/) const override { return true; }
  Health health() const override { return Health::writable; }
  void on_progress(std::function<void()> /*listener*/) override {}

  void visit(const std::function<void(groups::StepContext&, const groups::Group&)>& read);
  std::string stored_state();
  void after_step();
  void fail_disk_midway();
  void replay();
  void start();

  Run& run_;
  const GroupId group_;
  Instant now_{std::chrono::hours{1}};
  BackgroundThread::Round fire_timers_;

  std::unique_ptr<storage::testing::SimulatedDisk> disk_ = std::make_unique<storage::testing::SimulatedDisk>();
  std::optional<storage::Store> store_;
  std::deque<std::string> unsynced_;
  storage::Sequence durable_ = 0;
  bool appended_ = false;               // by the last step
  std::deque<std::string> states_{""};  // the durable one, then one for each of `unsynced_`
  StoredState stored_;

  std::multimap<storage::Sequence, Action> held_;
  std::vector<Action> replies_;
  int unanswered_ = 0;
  coordinator::EventLog events_{*this};
  std::optional<coordinator::Shards> shards_;
};

}  // namespace dogear::simulation
