#include "storage/replicated/partition_driver.h"

#include <spdlog/spdlog.h>

#include "protocol/wire.h"

namespace dogear::storage::replicated {
namespace {

using DesiredState = InstanceRegistry::DesiredState;
using PartitionPhase = Partition::Phase;

// A standby keeps a partition this long after the registry stops wanting it. The registry's choices change briefly
// while partitions move, and loading one again is costly.
constexpr Millis standby_grace{3000};

constexpr Millis longest_gathering{10};

// Renewals that fell due together would queue up at the broker, in front of a commit.
Tuning staggered(Tuning tuning, int32_t partition, int32_t partitions) {
  tuning.renewal -= tuning.renewal * partition / (4 * partitions);
  return tuning;
}

}  // namespace

PartitionDriver::PartitionDriver(Common& common, int32_t partition)
    : common_(common),
      partition_(partition),
      writes_(common.unacknowledged),
      machine_(staggered(common.tuning, partition, common.topic.partitions())) {}

void PartitionDriver::step(BootInstant now) {
  if (loaded_ && common_.loaders.idle(partition_) && !load_failure_.empty())
    machine_.abandon(Partition::End::refused, load_failure_);
  handle_end(now);

  const DesiredState desired = common_.registry.desired(partition_);
  if (desired != DesiredState::none) wanted_at_ = now;
  if (desired != DesiredState::own) owned_since_ = now;
  if (!taken_) {
    follow_or_take(desired, now);
  } else if (desired == DesiredState::give_up) {
    give_up(now);
  } else if (now >= common_.quiet_until) {
    machine_.phase() == PartitionPhase::serving ? serve(now) : machine_.tick(now);
  }
  load();
  handle_end(now);

  const TopicActions actions = machine_.actions();
  common_.stats.writes += actions.writes.size();
  common_.topic.perform(partition_, actions);
  if (!taken_ && desired == DesiredState::give_up) {
    refusal_.clear();
    retry_at_ = {};
    common_.registry.released(partition_);
  }
}

void PartitionDriver::follow_or_take(DesiredState desired, BootInstant now) {
  InstanceRegistry& registry = common_.registry;
  const bool following = machine_.phase() == PartitionPhase::following;
  const bool has_loaded = common_.loaders.idle(partition_);
  const size_t loading = load();
  caught_up_ =
      following && loaded_ && machine_.whole() &&
      (caught_up_ || (has_loaded && loading <= common_.tuning.write_bytes && common_.topic.at_end(partition_)));
  registry.set_loaded(partition_, caught_up_);
  if (desired == DesiredState::none) refusal_.clear();
  if (desired == DesiredState::none || desired == DesiredState::give_up) {
    if (following) now < wanted_at_ + standby_grace ? machine_.follow(Pace::lazy, now) : machine_.abandon();
  } else if (now >= retry_at_) {
    // A barrier would make the owner's last changes fail.
    const bool too_early = registry.awaits_release(partition_) && !machine_.owner_resigned() &&
                           now < owned_since_ + common_.tuning.release;
    taken_ = desired == DesiredState::own && !too_early && registry.current(now);
    taken_ ? machine_.take(now) : machine_.follow(desired == DesiredState::stand_by ? Pace::lazy : Pace::prompt, now);
    active_ = true;
  }
  machine_.tick(now);
}

// Gives how many bytes it has begun to load.
size_t PartitionDriver::load() {
  std::optional<Update> update = machine_.take_update();
  if (!update) return 0;
  if (update->from_start) unload();
  loaded_ = true;
  size_t bytes = 0;
  for (const auto& chunk : update->changes) bytes += chunk->size();
  common_.loaders.add(partition_, [this, changes = std::move(update->changes)] {
    if (!load_failure_.empty()) return;
    const RecordVisitor replay = [this](const Record& record) { common_.state_machine->replay(partition_, record); };
    try {
      for (const auto& chunk : changes) Change::read(*chunk, replay);
    } catch (const protocol::Malformed& error) {
      load_failure_ = error.what();
    }
  });
  return bytes;
}

// Folding cannot fail, since all of these records have been loaded or were made here.
void PartitionDriver::compact() {
  if (!common_.compactor.idle(partition_)) return;
  machine_.allow_pieces(common_.pieces_allowed);
  if (auto result = std::exchange(folded_, std::nullopt)) machine_.folded(result->first, std::move(result->second));
  std::optional<Partition::Folding> folding = machine_.take_folding();
  if (!folding) return;
  common_.compactor.add(partition_, [this, wanted = std::move(*folding)]() mutable {
    std::string changes = fold(std::exchange(wanted.changes, {}));
    folded_.emplace(std::move(wanted), std::move(changes));
  });
}

void PartitionDriver::serve(BootInstant now) {
  const BootInstant end = machine_.lease_end();
  // An earlier owner's state may be there until the jobs are done, and must not be able to append.
  if (service_ == Service::none && end > now && common_.loaders.idle(partition_) && load_failure_.empty()) {
    service_ = Service::starting;
    lease_end_ = end;
    writes_.open();
    common_.loaders.add(partition_, [this] { common_.state_machine->serve(partition_); });
  } else if (service_ == Service::starting && common_.loaders.idle(partition_)) {
    service_ = Service::served;
    refusal_.clear();
    ++common_.stats.takeovers;
    spdlog::info("replicated log: serving partition {}, {} ms after it was claimed", partition_,
                 (now - owned_since_) / Millis{1});
    common_.registry.set_serving(partition_, true);
  }
  if (service_ != Service::none && end > lease_end_.load() && end > now) {
    if (served() && !leased(BootClock::now(common_.environment))) common_.state_machine->resume(partition_);
    lease_end_ = end;
  }
  if (served()) compact();
  if (!machine_.ready() || !writes_.waiting()) return machine_.tick(now);
  if (waits_for_more_writes(now)) return;
  writes_.take(batch_);
  machine_.send(batch_, now);
}

// Clients that commit in a loop come back just after their replies. A batch that left without them would have them wait
// for two round trips each time, and cost the brokers twice the requests.
bool PartitionDriver::waits_for_more_writes(BootInstant now) {
  if (now >= gather_until_ || writes_.has_all_expected()) return false;
  common_.wake_at = std::min(common_.wake_at, gather_until_);
  return true;
}

void PartitionDriver::delivered(uint64_t tag, std::optional<int64_t> offset, BootInstant now) {
  if (machine_.delivered(tag, offset, now)) acknowledge(now);
}

void PartitionDriver::fetched(int64_t offset, std::string_view bytes, BootInstant now) {
  if (machine_.fetched(offset, bytes, now)) acknowledge(now);
}

void PartitionDriver::acknowledge(BootInstant now) {
  if (!writes_.acknowledge()) return;
  common_.progressed = true;
  gather_until_ = now + std::min<BootClock::duration>((now - machine_.sent_at()) / 2, longest_gathering);
}

void PartitionDriver::give_up(BootInstant now) {
  if (service_ == Service::starting && !common_.loaders.idle(partition_)) return machine_.tick(now);
  stop_serving();
  const PartitionPhase phase = machine_.phase();
  // What is in flight must land before the claim goes, or it would fence the successor.
  if (phase == PartitionPhase::fencing || phase == PartitionPhase::confirming || phase == PartitionPhase::resigning)
    return machine_.tick(now);
  // Once the lease is over, a resignation may land among a successor's writes, so it is skipped. The exception is a
  // successor that still waits for the resignation, and so has written nothing.
  const bool is_awaited = common_.registry.current(now) && !common_.registry.is_served_elsewhere(partition_) &&
                          now < machine_.sent_at() + common_.tuning.release - common_.tuning.beat * 2;
  if (phase != PartitionPhase::serving || (now >= machine_.lease_end() && !is_awaited)) return machine_.abandon();
  if (!machine_.ready()) return;
  writes_.take(batch_);
  machine_.resign(batch_, now);
}

// If the job that calls `StateMachine::serve` has not finished, the `drop` that is queued behind it stops the
// partition.
void PartitionDriver::stop_serving() {
  lease_end_ = BootInstant{};
  common_.registry.set_serving(partition_, false);
  const Service was = std::exchange(service_, Service::none);
  if (was == Service::served || (was == Service::starting && common_.loaders.idle(partition_)))
    common_.state_machine->stop_serving(partition_);
}

void PartitionDriver::unload() {
  caught_up_ = false;
  if (!std::exchange(loaded_, false)) return;
  common_.loaders.add(partition_, [this] {
    common_.state_machine->drop(partition_);
    load_failure_.clear();
  });
}

void PartitionDriver::close(bool tell) {
  lease_end_ = BootInstant{};
  if (tell) {
    stop_serving();
    unload();
  }
  writes_.close();
}

// Cleans up after a partition that is no longer held or followed, and decides when to try it again.
void PartitionDriver::handle_end(BootInstant now) {
  const bool idle = machine_.phase() == PartitionPhase::idle;
  if (!active_ || machine_.held() || (!taken_ && !idle)) return;
  const bool was_served = served();
  stop_serving();
  if (idle) unload();
  writes_.close();
  taken_ = false;
  active_ = !idle;
  common_.progressed = true;
  const std::string reason = fmt::format("partition {}: {}", partition_, machine_.reason());
  switch (machine_.end()) {
    case Partition::End::released:
      break;
    case Partition::End::lost:
      retry_at_ = now + common_.tuning.retry;
      common_.stats.partitions_lost += was_served ? 1 : 0;
      spdlog::log(was_served ? spdlog::level::warn : spdlog::level::debug, "replicated log: lost {}", reason);
      break;
    case Partition::End::refused:
      retry_at_ = now + common_.tuning.stall_timeout;
      refusal_ = "cannot serve " + reason;
      break;
    case Partition::End::rewound:
      common_.fatal = "the topic has lost records: " + reason;
      break;
  }
}

}  // namespace dogear::storage::replicated
