#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "proxy/groups/coordinator.h"
#include "proxy/shards/adoption_policy.h"
#include "proxy/shards/alarm.h"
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

  Shards(int32_t partitions, AdoptionPolicy policy);
  ~Shards();

  // Recovery comes first, on one thread. Members' sessions run from `start`.
  void replay(int32_t partition, const storage::Record& record);
  void start(storage::Log& log, const groups::Settings& settings);

  // Stops the timers and forgets the requests that wait. No call may follow.
  void stop();

  void configure(const groups::Settings& settings);

  storage::Log& log() const { return *log_; }

  // `step` takes (Turn&, Group&).
  template <class Step>
  auto run(const GroupId& id, Step&& step) {
    return run_on(shard_of(id), [&](groups::Turn& turn, groups::Coordinator& coordinator) {
      return coordinator.with(id, [&](groups::Group& group) { return step(turn, group); });
    });
  }

  // For requests that are answered through the turn's replies. `step` also takes their RequestId.
  template <class Step>
  void run(const GroupId& id, Deliver deliver, Step&& step) {
    run(id, [&](groups::Turn& turn, groups::Group& group) {
      Shard& shard = shard_of(id);
      const groups::RequestId request{++shard.last_request};
      shard.waiting.emplace(request, std::move(deliver));
      step(turn, group, request);
    });
  }

  // Visits every group, locking one partition at a time.
  template <class Step>
  Held<void> run_on_all(Step&& step) {
    Held<void> all;
    for (Shard& shard : shards_) {
      const Held<void> one = run_on(shard, [&](groups::Turn& turn, groups::Coordinator& coordinator) {
        coordinator.each([&](groups::Group& group) { step(turn, group); });
      });
      all.until = std::max(all.until, one.until);
    }
    return all;
  }

  // Blocks, so it is not for network threads. Throws std::runtime_error if the log fails or stalls.
  void wait_until_durable(storage::Sequence sequence) const;

  // Whether a join or a commit may make this group local.
  bool may_adopt(const GroupId& group) const { return !adoptions_stopped_ && !full() && policy_.includes(group); }
  bool full() const { return local_groups_ >= policy_.most_groups; }
  const AdoptionPolicy& policy() const { return policy_; }
  bool adoptions_stopped() const { return adoptions_stopped_; }
  Held<void> stop_adoptions(bool stopped);

  // Until this is durable, a crash could make local again a group that now counts as the cluster's.
  storage::Sequence last_release() const { return last_release_; }

  uint64_t conflicts_raised() const { return conflicts_raised_; }

  // Rung when the mirror has work that should not wait for its next round.
  Alarm& mirror_alarm() { return mirror_alarm_; }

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
    using Result = std::invoke_result_t<Step&, groups::Turn&, groups::Coordinator&>;
    const std::scoped_lock lock(shard.mutex);
    groups::Turn turn = begin_turn(shard);
    if constexpr (std::is_void_v<Result>) {
      step(turn, shard.coordinator);
      return Held<void>{end_turn(shard)};
    } else {
      return Held<Result>{step(turn, shard.coordinator), end_turn(shard)};
    }
  }

  Shard& shard_of(const GroupId& group);
  static groups::Turn begin_turn(Shard& shard);
  storage::Sequence end_turn(Shard& shard);
  void run_timers(const std::stop_token& stop);

  std::vector<Shard> shards_;
  storage::Log* log_ = nullptr;

  const AdoptionPolicy policy_;
  std::atomic<bool> adoptions_stopped_ = false;
  std::atomic<uint64_t> conflicts_raised_ = 0;
  std::atomic<storage::Sequence> last_release_ = 0;
  std::atomic<size_t> local_groups_ = 0;
  Alarm mirror_alarm_;
  Alarm timer_alarm_;
  std::jthread timer_thread_;
};

}  // namespace dogear::shards
