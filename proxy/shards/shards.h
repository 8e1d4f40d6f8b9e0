#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "proxy/groups/coordinator.h"
#include "storage/log.h"

namespace dogear::shards {

// A result that must not be revealed before the log is durable up to `until`.
template <class T>
struct Held {
  T value;
  storage::Sequence until = 0;
};

template <>
struct Held<void> {
  storage::Sequence until = 0;
};

// Runs the coordinator's state machines, one for each log partition: gives them the time, appends their records,
// delivers their replies and fires their timers.
//
// A call runs on the caller's thread, under its partition's lock. It never waits for the disk, so a request is
// answered by the network thread that read it, without a hop.
class Shards {
 public:
  // Called once, under the partition's lock and on any thread. It must not block or call back.
  using Deliver = std::move_only_function<void(Held<decltype(groups::Reply::response)>)>;

  explicit Shards(int32_t partitions);
  ~Shards();

  // Recovery comes first, on one thread. Members' sessions run from `start`.
  void replay(int32_t partition, const storage::Record& record);
  void start(storage::Log& log, const groups::Settings& settings);

  // Stops the timers and forgets the requests that wait. No call may follow.
  void stop();

  void configure(const groups::Settings& settings);

  storage::Log& log() const { return *log_; }

  // `step` takes (Coordinator&, Turn&).
  template <class Step>
  auto run(const GroupId& group, Step&& step) {
    return run_on(shard_of(group), step);
  }

  // For requests that are answered through the turn's replies. `step` also takes their RequestId.
  template <class Step>
  auto run(const GroupId& group, Deliver deliver, Step&& step) {
    Shard& shard = shard_of(group);
    return run_on(shard, [&](groups::Coordinator& coordinator, groups::Turn& turn) {
      const groups::RequestId id{++shard.last_request};
      shard.waiting.emplace(id, std::move(deliver));
      return step(coordinator, turn, id);
    });
  }

  // Visits the partitions one after another.
  template <class Step>
  Held<void> run_everywhere(Step&& step) {
    Held<void> all;
    for (Shard& shard : shards_) all.until = std::max(all.until, run_on(shard, step).until);
    return all;
  }

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    groups::Coordinator coordinator;
    groups::Settings settings;
    groups::Effects effects;
    absl::flat_hash_map<groups::RequestId, Deliver> waiting;
    uint64_t last_request = 0;
    storage::Sequence last_change = 0;
    std::atomic<groups::Instant> wake = groups::never;
  };

  template <class Step>
  auto run_on(Shard& shard, Step&& step) {
    using Result = std::invoke_result_t<Step&, groups::Coordinator&, groups::Turn&>;
    const std::scoped_lock lock(shard.mutex);
    groups::Turn turn = begin_turn(shard);
    if constexpr (std::is_void_v<Result>) {
      step(shard.coordinator, turn);
      return Held<void>{end_turn(shard)};
    } else {
      return Held<Result>{step(shard.coordinator, turn), end_turn(shard)};
    }
  }

  Shard& shard_of(const GroupId& group);
  static groups::Turn begin_turn(Shard& shard);
  storage::Sequence end_turn(Shard& shard);
  void run_timers(const std::stop_token& stop);

  std::vector<Shard> shards_;
  storage::Log* log_ = nullptr;

  std::mutex timer_mutex_;
  std::condition_variable_any timer_changed_;
  groups::Instant timer_wake_ = groups::never;
  std::jthread timer_thread_;
};

}  // namespace dogear::shards
