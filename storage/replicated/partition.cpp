#include "storage/replicated/partition.h"

#include <algorithm>

#include <fmt/format.h>

#include "protocol/wire.h"

namespace dogear::storage::replicated {
namespace {

// A successor waits this fraction longer than the lease, since two machines' clocks run at different rates.
constexpr int drift_divisor = 32;

}  // namespace

void Partition::take() {
  invariant(phase_ == Phase::idle, "only an idle partition is taken");
  phase_ = Phase::fencing;
  emit(Barrier{});
}

void Partition::abandon(End end, std::string reason) {
  if (phase_ == Phase::replaying) actions_.reading = false;
  phase_ = Phase::idle;
  end_ = end;
  reason_ = std::move(reason);
  lease_end_ = {};
  in_flight_.clear();
  snapshot_in_flight_.reset();
  release(log_);
}

bool Partition::delivered(uint64_t tag, std::optional<int64_t> offset, BootInstant now) {
  if (in_flight_.empty() || tag < in_flight_.front()) return false;  // of an earlier epoch
  if (!offset || tag != in_flight_.front()) {
    abandon(End::lost, "a write failed, or its outcome is unknown");
    return false;
  }
  in_flight_.pop_front();
  if (phase_ == Phase::fencing) {
    fenced(*offset, now);
    return false;
  }
  // Whatever came between may be a barrier.
  if (*offset != last_offset_ + 1) {
    abandon(End::lost, "another record came between two writes");
    return false;
  }
  last_offset_ = *offset;
  if (!in_flight_.empty()) return false;
  acknowledge();
  return true;
}

void Partition::acknowledge() {
  if (phase_ == Phase::resigning) return abandon();
  phase_ = Phase::serving;
  lease_end_ = sent_at_ + tuning_.lease;
  if (snapshot_in_flight_) actions_.trim_before = std::exchange(snapshot_in_flight_, {});
}

void Partition::fenced(int64_t offset, BootInstant now) {
  if (offset <= last_offset_) {
    return abandon(End::rewound, fmt::format("it ends at offset {}, but had reached {}", offset, last_offset_));
  }
  phase_ = Phase::replaying;
  epoch_ = last_offset_ = offset;
  counter_ = 0;
  fenced_at_ = fetched_at_ = now;
  actions_.reading = true;
}

void Partition::fetched(int64_t offset, std::string_view bytes, BootInstant now) {
  if (phase_ != Phase::replaying) return;
  if (offset > epoch_) return abandon(End::lost, "a later owner compacted it during the replay");
  fetched_at_ = now;
  try {
    log_.read(offset, bytes);
    if (offset == epoch_) finish_replay();
  } catch (const protocol::Malformed& error) {
    abandon(End::refused, fmt::format("{} (at or before offset {})", error.what(), offset));
  }
}

void Partition::finish_replay() {
  if (log_.epoch != epoch_) return abandon(End::rewound, fmt::format("the barrier at offset {} is gone", epoch_));
  if (!log_.whole()) {
    // The first time, the snapshot may be a later owner's, beyond this barrier.
    const bool again = std::exchange(headless_at_, log_.first_offset) == log_.first_offset;
    return abandon(again ? End::refused : End::lost,
                   fmt::format("its records before offset {} were deleted, and not by dogear", log_.first_offset));
  }
  log_.image.fold();

  // Every write that can give a lease was sent before the barrier landed. This instance has given up its own leases.
  const bool own = std::ranges::find(own_epochs_, log_.owner) != own_epochs_.end();
  free_at_ = own ? fenced_at_ : fenced_at_ + log_.lease + BootClock::duration(log_.lease) / drift_divisor;
  own_epochs_ = {own ? log_.owner : -1, epoch_};

  // Its writer stopped short of the deletion. That takes a new snapshot: if this one was never acknowledged, a repeat
  // of an older one of the same epoch may lie just before it, and be believed should a broker bring it back.
  compaction_due_ = log_.snapshot_offset > log_.first_offset;
  actions_.reading = false;
  phase_ = Phase::loading;
}

void Partition::loaded() {
  invariant(phase_ == Phase::loading, "records are loaded after their replay");
  phase_ = Phase::waiting;
}

void Partition::tick(BootInstant now) {
  if (phase_ == Phase::replaying && now - fetched_at_ > tuning_.stall_timeout) {
    abandon(End::lost, "its records cannot be read");
  } else if (phase_ == Phase::waiting && now >= free_at_) {
    // Not before: a write tells successors that all earlier leases are over.
    phase_ = Phase::confirming;
    write(Batch::changes, {}, now);
  } else if (ready() && now - sent_at_ >= tuning_.renewal) {
    send({}, now);
  }
}

void Partition::send(std::string_view changes, BootInstant now) {
  invariant(ready(), "one batch is in flight at a time");
  log_.image.add(changes);
  if (!compaction_due_ && log_.bytes_since_snapshot < std::max(tuning_.compaction_bytes, log_.snapshot_bytes)) {
    return write(Batch::changes, changes, now);
  }
  replace(std::move(log_.image), now);
}

void Partition::replace(Image image, BootInstant now) {
  invariant(ready(), "one batch is in flight at a time");
  log_.image = std::move(image);
  log_.image.fold();
  snapshot_in_flight_ = last_offset_ + 1;
  compaction_due_ = false;
  write(Batch::snapshot, log_.image.bytes(), now);
  log_.snapshot_bytes = log_.image.bytes().size();
  log_.bytes_since_snapshot = 0;
}

void Partition::resign(std::string_view last_changes, BootInstant now) {
  invariant(ready(), "one batch is in flight at a time");
  phase_ = Phase::resigning;
  lease_end_ = {};
  write(Batch::resignation, last_changes, now);
}

void Partition::write(Batch batch, std::string_view bytes, BootInstant now) {
  const size_t parts = std::max<size_t>(1, (bytes.size() + tuning_.write_bytes - 1) / tuning_.write_bytes);
  for (size_t part = 0; part < parts; ++part) {
    emit(Write{.begins_snapshot = batch == Batch::snapshot && part == 0,
               .epoch = epoch_,
               .counter = ++counter_,
               .lease = batch == Batch::resignation ? Millis{0} : tuning_.lease,
               .parts_left = parts - part - 1,
               .bytes = bytes.substr(part * tuning_.write_bytes, tuning_.write_bytes)});
  }
  sent_at_ = now;
}

void Partition::emit(const TopicRecord& record) {
  in_flight_.push_back(next_tag_);
  actions_.writes.push_back({next_tag_++, encode(record)});
  log_.bytes_since_snapshot += actions_.writes.back().bytes.size() + record_overhead;
}

}  // namespace dogear::storage::replicated
