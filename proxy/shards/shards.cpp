#include "proxy/shards/shards.h"

#include <spdlog/spdlog.h>

#include "protocol/text.h"

namespace dogear::shards {

using namespace std::chrono_literals;
using groups::Coordinator;
using groups::Instant;
using groups::Turn;
using Fate = storage::Log::Fate;

Shards::Shards(int32_t partitions, AdoptionPolicy policy, Recording recording)
    : shards_(partitions),
      policy_(std::move(policy)),
      recorder_(recording == Recording::on ? std::make_unique<Recorder>() : nullptr) {
  all_partitions_.reserve(partitions);
  for (int32_t partition = 0; partition < partitions; ++partition) all_partitions_.push_back(partition);
}

Shards::~Shards() { stop(); }

void Shards::start(storage::Log& log, const groups::Settings& settings) {
  invariant(log.partitions() == std::ssize(shards_), "there is a shard for each partition of the log");
  log_ = &log;
  configure(settings);
  timer_thread_ = std::jthread([this](const std::stop_token& stop) { run_timers(stop); });
}

// Nobody else touches the coordinator of a shard that is not taken.
void Shards::replay(int32_t partition, const storage::Record& record) {
  shards_.at(partition).coordinator.replay(record);
}

void Shards::serve(int32_t partition) {
  Shard& shard = shards_[partition];
  const std::scoped_lock lock(shard.mutex);
  Turn turn = begin_turn(shard);
  shard.coordinator.start(turn);
  end_turn(shard, turn);
  shard.taken = ++takeovers_;
}

void Shards::serve_all() {
  // A folder may have this in its first partition alone.
  const bool stopped = shards_.front().coordinator.adoptions_stopped();
  for (const int32_t partition : all_partitions_) {
    serve(partition);
    run_on(shards_[partition], takeovers_,
           [&](Turn& turn, Coordinator& coordinator) { coordinator.stop_adoptions(turn, stopped); });
  }
}

// Members could not be answered meanwhile, which is not their fault.
void Shards::resume(int32_t partition) {
  run_on(shards_[partition], takeovers_,
         [](Turn& turn, Coordinator& coordinator) { coordinator.restart_sessions(turn); });
}

void Shards::drop(int32_t partition) {
  Shard& shard = shards_[partition];
  Coordinator forgotten;  // freed after the lock
  const std::scoped_lock lock(shard.mutex);
  shard.taken = not_taken;
  std::swap(shard.coordinator, forgotten);
  for (auto& [request, deliver] : std::exchange(shard.waiting, {})) deliver({groups::Abandoned{}});
  local_groups_ -= std::exchange(shard.local_groups, 0);
  shard.last_change = shard.relay_after = shard.last_unleased = 0;
  shard.given_up.clear();
  shard.wake = groups::never;
}

void Shards::stop() {
  timer_thread_ = {};
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    shard.taken = not_taken;
    shard.waiting.clear();
  }
}

void Shards::configure(const groups::Settings& settings) {
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    shard.settings = settings;
  }
}

int32_t Shards::partition_of(const GroupId& group) const {
  return storage::partition_for(group.text, static_cast<int32_t>(shards_.size()));
}

void Shards::wait_until_durable(const Sequences& sequences) const {
  const Instant deadline = Instant::clock::now() + 10s;
  for (const storage::Sequence sequence : sequences) {
    for (Fate fate = log_->fate(sequence); fate != Fate::durable; fate = log_->fate(sequence)) {
      if (fate == Fate::lost) throw std::runtime_error("the offset log has failed");
      if (Instant::clock::now() > deadline) throw std::runtime_error("the offset log is not being written");
      std::this_thread::sleep_for(1ms);
    }
  }
}

bool Shards::may_adopt(const GroupId& group) const {
  return !shards_[partition_of(group)].adoptions_stopped && !full() && policy_.includes(group) &&
         log_->health() == storage::Log::Health::writable && !log_->stalled();
}

groups::RequestId Shards::await_reply(const GroupId& group, Deliver deliver) {
  Shard& shard = shard_of(group);
  const groups::RequestId request{++shard.last_request};
  shard.waiting.emplace(request, std::move(deliver));
  return request;
}

Turn Shards::begin_turn(Shard& shard) {
  return {Instant::clock::now(), wall_clock_now(), shard.settings, shard.effects};
}

storage::Sequence Shards::end_turn(Shard& shard, Turn& turn) {
  shard.coordinator.chronicle(turn);
  groups::Effects& effects = shard.effects;
  append(shard);
  shard.adoptions_stopped.store(shard.coordinator.adoptions_stopped(), std::memory_order_relaxed);
  if (const int adopted = std::exchange(effects.adopted_groups, 0); adopted != 0) {
    shard.local_groups += adopted;
    const size_t count = local_groups_ += adopted;
    if (count == policy_.most_groups && adopted > 0) {
      spdlog::warn("{} groups are local, which is the limit; further ones stay with the cluster", policy_.most_groups);
    }
  }
  for (groups::Reply& reply : effects.replies) {
    auto waiter = shard.waiting.extract(reply.to);
    invariant(!waiter.empty(), "a request gets one reply");
    waiter.mapped()({std::move(reply.response), shard.last_change});
  }
  effects.replies.clear();
  report(effects);
  if (std::exchange(effects.wake_mirror, false)) mirror_alarm_.ring_by(Instant{});

  if (const Instant wake = shard.coordinator.wake(); wake != shard.wake.load(std::memory_order_relaxed)) {
    shard.wake = wake;
    timer_alarm_.ring_by(wake);
  }
  return shard.last_change;
}

// Without the lease, what the turn saw may be stale. A later write that is acknowledged proves that it was not.
void Shards::append(Shard& shard) {
  const auto partition = static_cast<int32_t>(&shard - shards_.data());
  groups::Effects& effects = shard.effects;
  const bool leased = log_->leased(partition);
  if (effects.change.empty() && leased) return;
  shard.last_change = log_->append(partition, effects.change);
  effects.change.clear();
  if (effects.given_up.empty() && leased) return;
  if (log_->fate(shard.relay_after) == Fate::durable) shard.given_up.clear();
  for (GroupId& group : std::exchange(effects.given_up, {})) shard.given_up[std::move(group)] = shard.last_change;
  if (!leased) shard.last_unleased = shard.last_change;
  shard.relay_after = shard.last_change;
}

// One group's release that cannot be stored must not hold up the cluster's other groups.
storage::Sequence Shards::relay_after(Shard& shard, const GroupId& group) {
  if (const storage::Sequence latest = shard.relay_after; log_->fate(latest) == Fate::durable) return latest;
  const std::scoped_lock lock(shard.mutex);
  const auto found = shard.given_up.find(group);
  return std::max(shard.last_unleased, found != shard.given_up.end() ? found->second : 0);
}

void Shards::record(const groups::Effects& effects) {
  for (const groups::TransactionEnd& end : effects.transaction_ends) {
    recorder_->add(end.group, {.kind = "transaction",
                               .outcome = end.committed ? "committed" : "aborted",
                               .offsets = {{end.topic, end.partition, end.offset}}});
  }
  for (const groups::Note& note : effects.notes) {
    const storage::Participant member = note.member.value_or(storage::Participant{});
    if (!note.text.empty())
      recorder_->add(note.group,
                     {.kind = "event", .client_id = member.client_id, .member = member.id, .text = note.text});
  }
}

void Shards::report(groups::Effects& effects) {
  if (recorder_) record(effects);
  effects.transaction_ends.clear();
  for (const groups::Note& note : effects.notes) {
    if (!note.text.empty()) spdlog::info("group {}: {}", protocol::quoted(note.group.text), note.text);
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
}

void Shards::run_timers(const std::stop_token& stop) {
  Instant next;
  bool was_stalled = false;
  while (timer_alarm_.wait_until(next, stop)) {
    next = Instant::clock::now() + 1s;
    if (log_->stalled()) {
      if (!std::exchange(was_stalled, true))
        spdlog::error("the offset log is not being written, so requests for local groups are refused until it is");
      continue;
    }
    if (std::exchange(was_stalled, false)) {
      spdlog::info("the offset log is being written again");
      for (const int32_t partition : all_partitions_) resume(partition);
    }
    for (const int32_t partition : all_partitions_) {
      Shard& shard = shards_[partition];
      if (shard.wake.load() <= Instant::clock::now() && log_->leased(partition)) {
        run_on(shard, takeovers_, [&](Turn& turn, Coordinator& coordinator) { coordinator.tick(turn); });
      }
      const bool waits_for_lease = shard.wake.load() <= Instant::clock::now() && !log_->leased(partition);
      next = std::min(next, waits_for_lease ? Instant::clock::now() + 100ms : shard.wake.load());
    }
  }
}

}  // namespace dogear::shards
