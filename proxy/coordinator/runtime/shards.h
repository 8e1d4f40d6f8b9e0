#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "base/environment.h"
#include "proxy/coordinator/adoption_policy.h"
#include "proxy/coordinator/event_log.h"
#include "proxy/groups/partition/partition_groups.h"
#include "storage/log.h"

namespace dogear::coordinator {

// A result that must not be revealed before the change `until` is durable.
template <class T>
struct Deferred {
  T value{};
  storage::Sequence until = 0;
};

template <>
struct Deferred<void> {
  storage::Sequence until = 0;
};

using Sequences = std::vector<storage::Sequence>;

// Runs the coordinator's state machines, one for each log partition that this instance owns: gives them the time,
// appends their records, delivers their replies and fires their timers. They are reached through a ShardAccess.
//
// A call runs on the caller's thread, under its partition's lock. It never waits for the log, so a request is
// answered by the network thread that read it, without a hop.
class Shards final : public storage::StateMachine {
 public:
  // Called once, under the partition's lock and on any thread. It must not block or call back.
  using Deliver = std::move_only_function<void(Deferred<decltype(groups::Reply::response)>)>;

  // `event_log` may be null.
  Shards(int32_t partitions, AdoptionPolicy policy, Environment& environment, EventLog* event_log);
  ~Shards() override;

  // Call it before `serve`, which starts the members' session timers.
  void start(storage::Log& log, const groups::Settings& settings);

  // The replicated log calls these as partitions come and go. The local one replays, and then all are served.
  void replay(int32_t partition, const storage::Record& record) override;
  void serve(int32_t partition) override;
  void resume(int32_t partition) override;
  void stop_serving(int32_t partition) override;
  void drop(int32_t partition) override;
  void serve_all();

  // Stops the timers and forgets the requests that wait. No call may follow.
  void stop();

  void configure(const groups::Settings& settings);
  groups::Settings settings();

  Environment& environment() const { return environment_; }
  storage::Log& log() const { return *log_; }
  int32_t partition_of(const GroupId& group) const;
  const std::vector<int32_t>& all_partitions() const { return all_partitions_; }
  bool serves(int32_t partition) const { return shards_[partition].acquired != not_acquired; }

  // The partitions whose groups this instance has compared with the cluster, and still watches. Another instance that
  // has just been told so need not compare them again.
  LogPartitions compared() const;
  void note_compared_elsewhere(const LogPartitions& partitions);

  // Blocks, so it is not for network threads. Throws std::runtime_error if the log fails or stalls.
  void wait_until_durable(const Sequences& sequences) const;

  // Whether the log has failed or stalled. Local groups are then not served, and their timers are paused.
  bool log_stopped() const { return log_->health() == storage::Log::Health::failed || log_->stalled(); }

  // Whether a join or a commit may make this group local.
  bool may_adopt(const GroupId& group) const;
  size_t local_groups() const { return local_groups_; }
  bool full() const { return local_groups_ >= policy_.max_groups; }
  const AdoptionPolicy& policy() const { return policy_; }

  EventLog* event_log() const { return event_log_; }  // null while it is off

  uint64_t conflicts_raised() const { return conflicts_raised_; }

  // A step wakes it when the mirror has work that should not wait for its next round.
  BackgroundThread& mirror_thread() const { return *mirror_thread_; }

 private:
  friend class ShardAccess;

  static constexpr uint64_t not_acquired = std::numeric_limits<uint64_t>::max();

  struct alignas(64) Shard {
    std::mutex mutex;
    std::atomic<uint64_t> acquired = not_acquired;  // the value of `acquisitions_` when this instance got it
    groups::PartitionGroups state;
    groups::Settings settings;
    groups::Effects effects;
    std::map<groups::RequestId, Deliver> waiting;
    uint64_t last_request = 0;
    int local_groups = 0;
    storage::Sequence last_change = 0;
    std::atomic<storage::Sequence> relay_after = 0;            // the latest of the next two
    storage::Sequence last_unleased = 0;                       // the last change that was appended without the lease
    absl::flat_hash_map<GroupId, storage::Sequence> given_up;  // the change that released each
    std::vector<groups::GroupEvent> doubtful_conflicts;  // found without the lease; reported once it is held again
    std::atomic<bool> adoptions_stopped = false;
    std::atomic<bool> compared = false;
    std::atomic<Instant> compared_elsewhere;  // until when another instance's comparison counts
    std::atomic<bool> resumed = false;        // its session timers are still to be restarted
    std::atomic<Instant> wake = never;
  };

  // Gives null unless this instance has had the shard since `acquisitions_` was at that value.
  template <class Action>
  auto run_on(Shard& shard, uint64_t acquisitions, Action&& action) {
    using Result = std::invoke_result_t<Action&, groups::StepContext&, groups::PartitionGroups&>;
    using Outcome = std::optional<Deferred<Result>>;
    const std::scoped_lock lock(shard.mutex);
    if (shard.acquired.load(std::memory_order_relaxed) > acquisitions) return Outcome{};
    groups::StepContext step = begin_step(shard);
    if constexpr (std::is_void_v<Result>) {
      action(step, shard.state);
      return Outcome{{end_step(shard, step)}};
    } else {
      return Outcome{Deferred<Result>{action(step, shard.state), end_step(shard, step)}};
    }
  }

  Shard& shard_of(const GroupId& group) { return shards_[partition_of(group)]; }
  int32_t index_of(const Shard& shard) const { return static_cast<int32_t>(&shard - shards_.data()); }
  groups::RequestId await_reply(const GroupId& group, Deliver deliver);
  groups::StepContext begin_step(Shard& shard) const;
  storage::Sequence end_step(Shard& shard, groups::StepContext& step);
  void append(Shard& shard);
  storage::Sequence relay_after(Shard& shard, const GroupId& group);
  void record(const groups::Effects& effects);
  void report(groups::Effects& effects);
  void report_conflicts(Shard& shard);
  Instant fire_timers();

  std::vector<Shard> shards_;
  std::vector<int32_t> all_partitions_;
  storage::Log* log_ = nullptr;
  std::atomic<uint64_t> acquisitions_ = 0;

  const AdoptionPolicy policy_;
  Environment& environment_;
  EventLog* const event_log_;
  std::atomic<uint64_t> conflicts_raised_ = 0;
  std::atomic<size_t> local_groups_ = 0;
  bool log_was_stalled_ = false;
  const std::unique_ptr<BackgroundThread> mirror_thread_ = environment_.make_thread("mirror");
  const std::unique_ptr<BackgroundThread> timer_thread_ = environment_.make_thread("timers");
};

}  // namespace dogear::coordinator
