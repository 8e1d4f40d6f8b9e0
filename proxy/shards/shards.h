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
#include "proxy/shards/recorder.h"
#include "storage/replicated/replicated_log.h"

namespace dogear::shards {

// A result that must not be revealed before the change `until` is durable.
template <class T>
struct Held {
  T value{};
  storage::Sequence until = 0;
};

template <>
struct Held<void> {
  storage::Sequence until = 0;
};

using Sequences = std::vector<storage::Sequence>;

inline Timestamp wall_clock_now() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

// Runs the coordinator's state machines, one for each log partition that this instance owns: gives them the time,
// appends their records, delivers their replies and fires their timers. An Errand is the way to them.
//
// A call runs on the caller's thread, under its partition's lock. It never waits for the log, so a request is
// answered by the network thread that read it, without a hop.
class Shards final : public storage::Tenant {
 public:
  // Called once, under the partition's lock and on any thread. It must not block or call back.
  using Deliver = std::move_only_function<void(Held<decltype(groups::Reply::response)>)>;

  enum class Recording { off, on };

  Shards(int32_t partitions, AdoptionPolicy policy, Recording recording);
  ~Shards() override;

  // Comes before `serve`. Members' sessions run from that.
  void start(storage::Log& log, const groups::Settings& settings);

  // The replicated log calls these as partitions come and go. The local one replays, and then all are served.
  void replay(int32_t partition, const storage::Record& record) override;
  void serve(int32_t partition) override;
  void resume(int32_t partition) override;
  void drop(int32_t partition) override;
  void serve_all();

  // Stops the timers and forgets the requests that wait. No call may follow.
  void stop();

  void configure(const groups::Settings& settings);

  storage::Log& log() const { return *log_; }
  int32_t partition_of(const GroupId& group) const;
  const std::vector<int32_t>& all_partitions() const { return all_partitions_; }
  bool serves(int32_t partition) const { return shards_[partition].taken != not_taken; }

  // Blocks, so it is not for network threads. Throws std::runtime_error if the log fails or stalls.
  void wait_until_durable(const Sequences& sequences) const;

  // While it is, nothing that a local group holds can be vouched for, and its timers stand still.
  bool log_stopped() const { return log_->health() == storage::Log::Health::failed || log_->stalled(); }

  // Whether a join or a commit may make this group local.
  bool may_adopt(const GroupId& group) const;
  bool full() const { return local_groups_ >= policy_.most_groups; }
  const AdoptionPolicy& policy() const { return policy_; }

  Recorder* recorder() const { return recorder_.get(); }  // null while it is off

  uint64_t conflicts_raised() const { return conflicts_raised_; }

  // Rung when the mirror has work that should not wait for its next round.
  Alarm& mirror_alarm() { return mirror_alarm_; }

 private:
  friend class Errand;

  static constexpr uint64_t not_taken = std::numeric_limits<uint64_t>::max();

  struct alignas(64) Shard {
    std::mutex mutex;
    std::atomic<uint64_t> taken = not_taken;  // as the how-manieth takeover
    groups::Coordinator coordinator;
    groups::Settings settings;
    groups::Effects effects;
    absl::flat_hash_map<groups::RequestId, Deliver> waiting;
    uint64_t last_request = 0;
    int local_groups = 0;
    storage::Sequence last_change = 0;
    std::atomic<storage::Sequence> relay_after = 0;  // the latest of the next two
    storage::Sequence last_unleased = 0;
    absl::flat_hash_map<GroupId, storage::Sequence> given_up;
    std::atomic<bool> adoptions_stopped = false;
    std::atomic<groups::Instant> wake = groups::never;
  };

  // Null unless the shard was among the first `takeovers` to be taken.
  template <class Step>
  auto run_on(Shard& shard, uint64_t takeovers, Step&& step) {
    using Result = std::invoke_result_t<Step&, groups::Turn&, groups::Coordinator&>;
    using Outcome = std::optional<Held<Result>>;
    const std::scoped_lock lock(shard.mutex);
    if (shard.taken.load(std::memory_order_relaxed) > takeovers) return Outcome{};
    groups::Turn turn = begin_turn(shard);
    if constexpr (std::is_void_v<Result>) {
      step(turn, shard.coordinator);
      return Outcome{{end_turn(shard, turn)}};
    } else {
      return Outcome{Held<Result>{step(turn, shard.coordinator), end_turn(shard, turn)}};
    }
  }

  Shard& shard_of(const GroupId& group) { return shards_[partition_of(group)]; }
  groups::RequestId await_reply(const GroupId& group, Deliver deliver);
  static groups::Turn begin_turn(Shard& shard);
  storage::Sequence end_turn(Shard& shard, groups::Turn& turn);
  void append(Shard& shard);
  storage::Sequence relay_after(Shard& shard, const GroupId& group);
  void record(const groups::Effects& effects);
  void report(groups::Effects& effects);
  void run_timers(const std::stop_token& stop);

  std::vector<Shard> shards_;
  std::vector<int32_t> all_partitions_;
  storage::Log* log_ = nullptr;
  std::atomic<uint64_t> takeovers_ = 0;

  const AdoptionPolicy policy_;
  const std::unique_ptr<Recorder> recorder_;
  std::atomic<uint64_t> conflicts_raised_ = 0;
  std::atomic<size_t> local_groups_ = 0;
  Alarm mirror_alarm_;
  Alarm timer_alarm_;
  std::jthread timer_thread_;
};

}  // namespace dogear::shards
