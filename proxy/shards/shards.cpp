#include "proxy/shards/shards.h"

#include <spdlog/spdlog.h>

#include "protocol/text.h"

namespace dogear::shards {

using groups::Coordinator;
using groups::Instant;
using groups::Turn;

Shards::Shards(int32_t partitions, AdoptionPolicy policy) : shards_(partitions), policy_(std::move(policy)) {}

Shards::~Shards() { stop(); }

void Shards::replay(int32_t partition, const storage::Record& record) {
  shards_.at(partition).coordinator.replay(record);
}

void Shards::start(storage::Log& log, const groups::Settings& settings) {
  invariant(log.partitions() == std::ssize(shards_), "there is a shard for each partition of the log");
  log_ = &log;
  configure(settings);
  for (Shard& shard : shards_) run_on(shard, [](Turn& turn, Coordinator& coordinator) { coordinator.start(turn); });
  adoptions_stopped_ = shard_of({}).coordinator.adoptions_stopped();
  timer_thread_ = std::jthread([this](const std::stop_token& stop) { run_timers(stop); });
}

void Shards::stop() {
  timer_thread_ = {};
  for (Shard& shard : shards_) shard.waiting.clear();
}

void Shards::configure(const groups::Settings& settings) {
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    shard.settings = settings;
  }
}

Held<void> Shards::stop_adoptions(bool stopped) {
  return run_on(shard_of({}), [&](Turn& turn, Coordinator& coordinator) {
    coordinator.stop_adoptions(turn, stopped);
    adoptions_stopped_ = stopped;
  });
}

void Shards::wait_until_durable(storage::Sequence sequence) const {
  using namespace std::chrono_literals;
  for (const Instant deadline = Instant::clock::now() + 10s; log_->durable() < sequence;) {
    if (log_->health() == storage::Log::Health::failed) throw std::runtime_error("the offset log has failed");
    if (Instant::clock::now() > deadline) throw std::runtime_error("the offset log is not being written");
    std::this_thread::sleep_for(1ms);
  }
}

Shards::Shard& Shards::shard_of(const GroupId& group) {
  return shards_[storage::partition_for(group.text, static_cast<int32_t>(shards_.size()))];
}

Turn Shards::begin_turn(Shard& shard) {
  const auto wall_clock = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  return {Instant::clock::now(), wall_clock, shard.settings, shard.effects};
}

storage::Sequence Shards::end_turn(Shard& shard) {
  groups::Effects& effects = shard.effects;
  if (!effects.change.empty()) {
    shard.last_change = log_->append(static_cast<int32_t>(&shard - shards_.data()), effects.change);
    effects.change.clear();
  }
  if (const int adopted = std::exchange(effects.adopted_groups, 0); adopted != 0) {
    const size_t count = local_groups_ += adopted;
    if (count == policy_.most_groups && adopted > 0) {
      spdlog::warn("{} groups are local, which is the limit; further ones stay with the cluster", policy_.most_groups);
    }
  }
  if (std::exchange(effects.gave_up_group, false)) {
    for (auto last = last_release_.load();
         last < shard.last_change && !last_release_.compare_exchange_weak(last, shard.last_change);) {
    }
  }
  for (groups::Reply& reply : effects.replies) {
    auto waiter = shard.waiting.extract(reply.to);
    invariant(!waiter.empty(), "a request gets one reply");
    waiter.mapped()({std::move(reply.response), shard.last_change});
  }
  effects.replies.clear();
  for (const groups::Note& note : effects.notes) {
    spdlog::info("group {}: {}", protocol::quoted(note.group.text), note.text);
  }
  effects.notes.clear();
  for (const groups::Note& conflict : effects.conflicts) {
    ++conflicts_raised_;
    spdlog::error(
        "group {}: conflict: {}. A client bypasses dogear, or another dogear serves the group. It is not "
        "mirrored until 'dogear groups adopt' or 'release'.",
        protocol::quoted(conflict.group.text), conflict.text);
  }
  effects.conflicts.clear();
  if (std::exchange(effects.wake_mirror, false)) mirror_alarm_.ring_by(Instant{});

  if (const Instant wake = shard.coordinator.wake(); wake != shard.wake.load(std::memory_order_relaxed)) {
    shard.wake = wake;
    timer_alarm_.ring_by(wake);
  }
  return shard.last_change;
}

void Shards::run_timers(const std::stop_token& stop) {
  Instant next;
  while (timer_alarm_.wait_until(next, stop)) {
    next = Instant::clock::now() + std::chrono::hours{1};
    for (Shard& shard : shards_) {
      if (shard.wake.load() <= Instant::clock::now()) {
        run_on(shard, [](Turn& turn, Coordinator& coordinator) { coordinator.tick(turn); });
      }
      next = std::min(next, shard.wake.load());
    }
  }
}

}  // namespace dogear::shards
