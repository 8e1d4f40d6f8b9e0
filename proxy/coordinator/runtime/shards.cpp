#include "proxy/coordinator/runtime/shards.h"

#include <spdlog/spdlog.h>

#include "protocol/text.h"

namespace dogear::coordinator {

using namespace std::chrono_literals;
using groups::PartitionGroups;
using groups::StepContext;
using WriteStatus = storage::Log::WriteStatus;

namespace {

// A failover within this time is far too short for anybody to have pointed consumers at the cluster.
constexpr auto longest_prompt_failover = 6s;

}  // namespace

Shards::Shards(int32_t partitions, AdoptionPolicy policy, Environment& environment, EventLog* event_log)
    : shards_(partitions), policy_(std::move(policy)), environment_(environment), event_log_(event_log) {
  all_partitions_.reserve(partitions);
  for (int32_t partition = 0; partition < partitions; ++partition) all_partitions_.push_back(partition);
}

Shards::~Shards() { stop(); }

void Shards::start(storage::Log& log, const groups::Settings& settings) {
  invariant(log.partitions() == std::ssize(shards_), "there is a shard for each partition of the log");
  log_ = &log;
  configure(settings);
  timer_thread_->start({}, [this](const std::stop_token&) { return fire_timers(); });
}

// Nobody else touches the groups of a shard that has not been acquired.
void Shards::replay(int32_t partition, const storage::Record& record) { shards_.at(partition).state.replay(record); }

void Shards::serve(int32_t partition) {
  Shard& shard = shards_[partition];
  const std::scoped_lock lock(shard.mutex);
  StepContext step = begin_step(shard);
  const bool prompt = step.now < shard.compared_elsewhere.exchange({});
  shard.state.start(step,
                    prompt ? PartitionGroups::Start::after_prompt_failover : PartitionGroups::Start::after_outage);
  shard.compared = prompt;
  end_step(shard, step);
  shard.acquired = ++acquisitions_;
}

void Shards::serve_all() {
  // A local log may record that adoptions are stopped in its first partition alone, so that is copied to all.
  const bool stopped = shards_.front().state.adoptions_stopped();
  for (const int32_t partition : all_partitions_) {
    serve(partition);
    run_on(shards_[partition], acquisitions_,
           [&](StepContext& step, PartitionGroups& state) { state.stop_adoptions(step, stopped); });
  }
}

void Shards::resume(int32_t partition) {
  shards_[partition].resumed = true;
  timer_thread_->wake_by({});
}

void Shards::stop_serving(int32_t partition) {
  Shard& shard = shards_[partition];
  const std::scoped_lock lock(shard.mutex);
  shard.acquired = not_acquired;
  for (auto& [request, deliver] : std::exchange(shard.waiting, {})) deliver({groups::Abandoned{}});
  local_groups_ -= std::exchange(shard.local_groups, 0);
  shard.last_change = shard.relay_after = shard.last_unleased = 0;
  shard.given_up.clear();
  shard.doubtful_conflicts.clear();
  shard.resumed = shard.compared = false;
  shard.wake = never;
}

void Shards::drop(int32_t partition) {
  stop_serving(partition);
  PartitionGroups forgotten;
  std::swap(shards_[partition].state, forgotten);
}

void Shards::stop() {
  timer_thread_->stop();
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    shard.acquired = not_acquired;
    shard.waiting.clear();
  }
}

void Shards::configure(const groups::Settings& settings) {
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    shard.settings = settings;
  }
}

groups::Settings Shards::settings() {
  const std::scoped_lock lock(shards_.front().mutex);
  return shards_.front().settings;
}

int32_t Shards::partition_of(const GroupId& group) const {
  return storage::partition_for(group.text, static_cast<int32_t>(shards_.size()));
}

LogPartitions Shards::compared() const {
  LogPartitions partitions = all_partitions_;
  std::erase_if(partitions, [&](int32_t one) { return !shards_[one].compared || !log_->leased(one); });
  return partitions;
}

void Shards::note_compared_elsewhere(const LogPartitions& partitions) {
  for (const int32_t partition : partitions) {
    if (partition >= 0 && partition < std::ssize(shards_))
      shards_[partition].compared_elsewhere = environment_.now() + longest_prompt_failover;
  }
}

void Shards::wait_until_durable(const Sequences& sequences) const {
  const Instant deadline = environment_.now() + 10s;
  for (const storage::Sequence sequence : sequences) {
    for (WriteStatus status = log_->status(sequence); status != WriteStatus::durable; status = log_->status(sequence)) {
      if (status == WriteStatus::lost) throw std::runtime_error("the offset log has failed");
      if (environment_.now() > deadline) throw std::runtime_error("the offset log is not being written");
      environment_.sleep_for(1ms);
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

StepContext Shards::begin_step(Shard& shard) const {
  return {environment_.now(), environment_.wall_clock(), shard.settings, shard.effects, {}, log_->common_level()};
}

storage::Sequence Shards::end_step(Shard& shard, StepContext& step) {
  shard.state.update_timelines(step);
  groups::Effects& effects = shard.effects;
  append(shard);
  shard.adoptions_stopped.store(shard.state.adoptions_stopped(), std::memory_order_relaxed);
  if (const int adopted = std::exchange(effects.adopted_groups, 0); adopted != 0) {
    shard.local_groups += adopted;
    const size_t count = local_groups_ += adopted;
    if (count == policy_.max_groups && adopted > 0) {
      spdlog::warn("{} groups are local, which is the limit; further ones stay with the cluster", policy_.max_groups);
    }
  }
  for (groups::Reply& reply : effects.replies) {
    auto waiter = shard.waiting.extract(reply.to);
    invariant(!waiter.empty(), "a request gets one reply");
    waiter.mapped()({std::move(reply.response), shard.last_change});
  }
  effects.replies.clear();
  report(effects);
  if (!effects.conflicts.empty() || !shard.doubtful_conflicts.empty()) report_conflicts(shard);
  if (std::exchange(effects.wake_mirror, false)) mirror_thread_->wake_by(Instant{});

  if (const Instant wake = shard.state.wake(); wake != shard.wake.load(std::memory_order_relaxed)) {
    shard.wake = wake;
    timer_thread_->wake_by(wake);
  }
  return shard.last_change;
}

// Without the lease, what the step saw may be stale. A later write that is acknowledged proves that it was not.
void Shards::append(Shard& shard) {
  const int32_t partition = index_of(shard);
  groups::Effects& effects = shard.effects;
  const bool leased = log_->leased(partition);
  if (effects.change.empty() && leased) return;
  shard.last_change = log_->append(partition, effects.change);
  effects.change.clear();
  if (effects.given_up.empty() && leased) return;
  if (log_->status(shard.relay_after) == WriteStatus::durable) shard.given_up.clear();
  for (GroupId& group : std::exchange(effects.given_up, {})) shard.given_up[std::move(group)] = shard.last_change;
  if (!leased) shard.last_unleased = shard.last_change;
  shard.relay_after = shard.last_change;
}

// One group's release that cannot be stored must not hold up the cluster's other groups.
storage::Sequence Shards::relay_after(Shard& shard, const GroupId& group) {
  if (const storage::Sequence latest = shard.relay_after; log_->status(latest) == WriteStatus::durable) return latest;
  const std::scoped_lock lock(shard.mutex);
  const auto found = shard.given_up.find(group);
  return std::max(shard.last_unleased, found != shard.given_up.end() ? found->second : 0);
}

void Shards::record(const groups::Effects& effects) {
  for (const groups::TransactionEnd& end : effects.transaction_ends) {
    event_log_->add(end.group, {.kind = "transaction",
                                .outcome = end.committed ? "committed" : "aborted",
                                .offsets = {{end.topic, end.partition, end.offset}}});
  }
  for (const groups::GroupEvent& note : effects.events) {
    const storage::Participant member = note.member.value_or(storage::Participant{});
    if (!note.text.empty())
      event_log_->add(note.group,
                      {.kind = "event", .client_id = member.client_id, .member = member.id, .text = note.text});
  }
}

void Shards::report(groups::Effects& effects) {
  if (event_log_) record(effects);
  effects.transaction_ends.clear();
  for (const groups::GroupEvent& note : effects.events) {
    if (!note.text.empty()) spdlog::info("group {}: {}", protocol::quoted(note.group.text), note.text);
  }
  effects.events.clear();
  for (const storage::AuditRecord& entry : effects.audit) spdlog::info("{}", groups::audit_line(entry));
  effects.audit.clear();
}

// An instance that has been replaced, and does not know it yet, takes its successor's writes for a conflict.
void Shards::report_conflicts(Shard& shard) {
  const bool leased = log_->leased(index_of(shard));
  for (groups::GroupEvent& conflict : std::exchange(shard.effects.conflicts, {}))
    shard.doubtful_conflicts.push_back(std::move(conflict));
  if (!leased) return;
  for (const groups::GroupEvent& conflict : std::exchange(shard.doubtful_conflicts, {})) {
    ++conflicts_raised_;
    spdlog::error(
        "group {}: conflict: {}. A client bypasses dogear, or another dogear serves the group. It is not "
        "mirrored meanwhile. 'dogear groups describe' shows both sides, and 'adopt' or 'release' ends it.",
        protocol::quoted(conflict.group.text), conflict.text);
  }
}

Instant Shards::fire_timers() {
  Instant next = environment_.now() + 1s;
  if (log_->stalled()) {
    if (!std::exchange(log_was_stalled_, true))
      spdlog::error("the offset log is not being written, so requests for local groups are refused until it is");
    return next;
  }
  if (std::exchange(log_was_stalled_, false)) {
    spdlog::info("the offset log is being written again");
    for (const int32_t partition : all_partitions_) resume(partition);
  }
  for (const int32_t partition : all_partitions_) {
    Shard& shard = shards_[partition];
    if (!shard.compared && serves(partition) && log_->leased(partition))
      run_on(shard, acquisitions_,
             [&](StepContext&, PartitionGroups& state) { shard.compared = !state.has_uncompared(); });
    const auto is_due = [&] { return shard.resumed || shard.wake.load() <= environment_.now(); };
    if (is_due() && log_->leased(partition)) {
      run_on(shard, acquisitions_, [&](StepContext& step, PartitionGroups& state) {
        // Members could not be answered meanwhile, which is not their fault.
        if (shard.resumed.exchange(false)) state.restart_sessions(step);
        state.tick(step);
      });
    }
    const bool waits_for_lease = is_due() && !log_->leased(partition);
    next = std::min(next, waits_for_lease ? environment_.now() + 100ms : shard.wake.load());
  }
  return next;
}

}  // namespace dogear::coordinator
