#include "proxy/shards/shards.h"

#include <spdlog/spdlog.h>

#include "protocol/text.h"

namespace dogear::shards {

using groups::Coordinator;
using groups::Instant;
using groups::Turn;

Shards::Shards(int32_t partitions) : shards_(partitions) {}

Shards::~Shards() { stop(); }

void Shards::replay(int32_t partition, const storage::Record& record) {
  shards_.at(partition).coordinator.replay(record);
}

void Shards::start(storage::Log& log, const groups::Settings& settings) {
  invariant(log.partitions() == std::ssize(shards_), "there is a shard for each partition of the log");
  log_ = &log;
  configure(settings);
  run_everywhere([](Coordinator& coordinator, Turn& turn) { coordinator.start(turn); });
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

  if (const Instant wake = shard.coordinator.wake(); wake != shard.wake.load(std::memory_order_relaxed)) {
    shard.wake = wake;
    const std::scoped_lock lock(timer_mutex_);
    if (wake < timer_wake_) {
      timer_wake_ = wake;
      timer_changed_.notify_one();
    }
  }
  return shard.last_change;
}

void Shards::run_timers(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    for (Shard& shard : shards_) {
      if (shard.wake.load() > Instant::clock::now()) continue;
      run_on(shard, [](Coordinator& coordinator, Turn& turn) { coordinator.tick(turn); });
    }
    std::unique_lock lock(timer_mutex_);
    timer_wake_ = Instant::clock::now() + std::chrono::hours{1};
    for (const Shard& shard : shards_) timer_wake_ = std::min(timer_wake_, shard.wake.load());
    const Instant planned = timer_wake_;
    timer_changed_.wait_until(lock, stop, planned, [&] { return timer_wake_ < planned; });
  }
}

}  // namespace dogear::shards
