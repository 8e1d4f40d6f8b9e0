#include "storage/replicated/partition.h"

#include <algorithm>

#include <fmt/format.h>

#include "protocol/wire.h"

namespace dogear::storage::replicated {
namespace {

// A successor waits this fraction longer than the lease, since two machines' clocks run at different rates.
constexpr int drift_divisor = 32;

// While a broker throttles writes, a snapshot's pieces wait, unless the changes since have this many times its size.
constexpr size_t max_growth_while_throttled = 4;

// With more records than this between two of its writes, the owner drops the partition instead of reading them.
constexpr int64_t longest_gap = 10'000;

bool is_write_before(int64_t epoch, std::string_view bytes) try {
  const TopicRecord record = decode(bytes);
  const auto* write = std::get_if<Write>(&record);
  return write != nullptr && write->epoch < epoch;
} catch (const protocol::Malformed&) {
  return false;
}

}  // namespace

void Partition::follow(Pace pace, BootInstant now) {
  invariant(!held() && pace != Pace::stopped, "only a partition that is not held is followed");
  phase_ = Phase::following;
  followed_ = true;
  if (pace != pace_) read_at(pace, now);
}

void Partition::take(BootInstant now) {
  invariant(!held(), "a partition is taken once");
  phase_ = Phase::fencing;
  if (pace_ != Pace::prompt) read_at(Pace::prompt, now);
  emit(Barrier{});
}

void Partition::read_at(Pace pace, BootInstant now) {
  pace_ = pace;
  fetched_at_ = now;
  actions_.reading = {pace, std::max<int64_t>(log_.next_offset, 0)};
}

std::optional<Update> Partition::take_update() { return phase_ < Phase::serving ? log_.take_update() : std::nullopt; }

void Partition::abandon(End end, std::string reason) {
  if (pace_ != Pace::stopped || !unchecked_.empty()) read_at(Pace::stopped, {});
  unchecked_.clear();
  phase_ = Phase::idle;
  end_ = end;
  reason_ = std::move(reason);
  followed_ = false;
  lease_end_ = {};
  in_flight_.clear();
  compaction_ = Compaction::none;
  pieces_.reset();
  bytes_to_trim_ = 0;
  release(log_);
}

// Before it serves, its state is only what it has read from the topic. That is still valid, so it goes on following.
void Partition::lose(std::string reason) {
  if (phase_ >= Phase::serving) return abandon(End::lost, std::move(reason));
  phase_ = Phase::following;
  end_ = End::lost;
  reason_ = std::move(reason);
  in_flight_.clear();
}

bool Partition::delivered(uint64_t tag, std::optional<int64_t> offset, BootInstant now) {
  if (in_flight_.empty() || tag < in_flight_.front()) return false;  // of an earlier epoch
  if (!offset || tag != in_flight_.front()) {
    lose("a write failed, or its outcome is unknown");
    return false;
  }
  in_flight_.pop_front();
  if (phase_ == Phase::fencing) {
    barrier_delivered(*offset, now);
    return false;
  }
  if (*offset != last_offset_ + 1 && !note_gap(*offset, now)) {
    lose("another record came between two writes");
    return false;
  }
  last_offset_ = *offset;
  if (tag == snapshot_tag_) snapshot_offset_ = *offset;
  return acknowledge();
}

// Other records have landed between two of this owner's writes. One may be a barrier, which fences it. More often it is
// a late write of the previous owner, which was frozen or cut off, and that must not cost a second failover. So
// `check_gap` reads those records before the batch is acknowledged. False if they cannot be checked.
bool Partition::note_gap(int64_t offset, BootInstant now) {
  if (phase_ < Phase::serving || offset <= last_offset_ || offset - last_offset_ > longest_gap) return false;
  if (unchecked_.empty()) {
    actions_.reading = {Pace::prompt, last_offset_ + 1};
    fetched_at_ = now;
  }
  while (++last_offset_ < offset) unchecked_.push_back(last_offset_);
  return true;
}

bool Partition::check_gap(int64_t offset, std::string_view bytes, BootInstant now) {
  if (unchecked_.empty() || offset < unchecked_.front()) return false;
  if (offset > unchecked_.front() || !is_write_before(epoch_, bytes)) {
    lose("another record came between two writes");
    return false;
  }
  fetched_at_ = now;
  unchecked_.pop_front();
  if (unchecked_.empty()) actions_.reading = Reading{};
  return acknowledge();
}

bool Partition::acknowledge() {
  if (!in_flight_.empty() || !unchecked_.empty()) return false;
  if (phase_ == Phase::resigning) {
    abandon();
    return true;
  }
  if (phase_ == Phase::confirming) read_at(Pace::stopped, {});
  phase_ = Phase::serving;
  lease_end_ = sent_at_ + tuning_.lease;
  if (compaction_ == Compaction::writing && !pieces_) {
    compaction_ = Compaction::none;
    bytes_to_trim_ = 0;
    actions_.trim_before = snapshot_offset_;
  }
  return true;
}

void Partition::barrier_delivered(int64_t offset, BootInstant now) {
  if (offset <= last_offset_) {
    return abandon(End::rewound, fmt::format("it ends at offset {}, but had reached {}", offset, last_offset_));
  }
  phase_ = Phase::replaying;
  epoch_ = last_offset_ = offset;
  counter_ = 0;
  fenced_at_ = fetched_at_ = now;
  if (log_.next_offset > offset + 1) return lose("another record came after its barrier");
  if (log_.next_offset == offset + 1) finish_replay();
}

bool Partition::fetched(int64_t offset, std::string_view bytes, BootInstant now) {
  if (pace_ == Pace::stopped) return check_gap(offset, bytes, now);
  fetched_at_ = now;
  if (phase_ >= Phase::replaying && offset > epoch_) {
    if (phase_ != Phase::confirming || offset != epoch_ + 1) lose("another record came after its barrier");
  } else if (phase_ > Phase::replaying) {
    lose("its records came again");
  }
  try {
    if (log_.read(offset, bytes)) counted_at_ = now;
  } catch (const protocol::Malformed& error) {
    abandon(End::refused, fmt::format("{} (at or before offset {})", error.what(), offset));
  }
  if (phase_ == Phase::replaying && offset == epoch_) finish_replay();
  return false;
}

void Partition::finish_replay() {
  if (log_.epoch != epoch_) return abandon(End::rewound, fmt::format("the barrier at offset {} is gone", epoch_));
  if (!log_.whole()) {
    // The first time, the snapshot may be a later owner's, beyond this barrier.
    std::string reason = fmt::format("its records before offset {} were deleted, and not by dogear", log_.first_offset);
    const bool again = std::exchange(no_snapshot_at_, log_.first_offset) == log_.first_offset;
    return again ? abandon(End::refused, std::move(reason)) : lose(std::move(reason));
  }

  // The last owner's lease began when it sent its last write, which was before that write was read here and before this
  // barrier landed. So the wait counts from the earlier of those two times. There is no wait for this instance's own
  // lease, which it has given up.
  const bool own = std::ranges::find(own_epochs_, log_.owner) != own_epochs_.end();
  const BootClock::duration lease = own ? Millis{0} : log_.lease;
  free_at_ = std::min(fenced_at_, counted_at_) + lease + lease / drift_divisor;
  own_epochs_ = {own ? log_.owner : -1, epoch_};

  // Records before the last snapshot mean that its writer stopped before it deleted them. They are deleted only after a
  // new snapshot: if the last was never acknowledged, a duplicate of an older snapshot of the same epoch may lie just
  // before it, and would be believed if a crashed broker brought it back. A follower does not see deletions, so it
  // cannot tell, and leaves this to the next compaction.
  compaction_ = !followed_ && log_.snapshot_offset > log_.first_offset ? Compaction::wanted : Compaction::none;
  phase_ = Phase::waiting;
}

void Partition::tick(BootInstant now) {
  if (phase_ <= Phase::replaying && pace_ != Pace::stopped && now - fetched_at_ > tuning_.stall_timeout) {
    if (phase_ == Phase::replaying) lose("its records cannot be read");
    read_at(pace_, now);
  } else if (!unchecked_.empty() && now - fetched_at_ > tuning_.stall_timeout) {
    lose("its records cannot be read");
  } else if (phase_ == Phase::waiting && now >= free_at_) {
    // The first write waits until now, because a write tells successors that all earlier leases are over.
    phase_ = Phase::confirming;
    write(Batch::changes, {});
    sent_at_ = now;
  } else if (ready() && (now - sent_at_ >= tuning_.renewal || (may_write_pieces(now) && pieces_->due(now)))) {
    send({}, now);
  }
}

void Partition::send(std::string_view changes, BootInstant now) {
  invariant(ready(), "one batch is in flight at a time");
  log_.image.add(changes);
  if (compaction_ == Compaction::folded) {
    if (!pieces_allowed_ || log_.image.size() <= tuning_.whole_snapshot_bytes)
      return replace(std::move(log_.image), now);
    // The first piece must follow these changes directly, since the snapshot is of all that comes before it.
    write(Batch::changes, changes);
    begin_snapshot();
    emit(Write{.begins_snapshot = true,
               .is_piece = true,
               .epoch = epoch_,
               .counter = ++counter_,
               .lease = tuning_.lease,
               .parts_left = log_.image.size()});
    pieces_.emplace(log_.image, tuning_, now);
  } else {
    write(Batch::changes, changes);
  }
  if (may_write_pieces(now)) {
    pieces_->allow(changes.size());
    write_pieces(now);
  }
  sent_at_ = now;
  if (compaction_ == Compaction::none &&
      log_.bytes_since_snapshot >= std::max(tuning_.compaction_bytes, log_.snapshot_bytes))
    compaction_ = Compaction::wanted;
}

std::optional<Partition::Folding> Partition::take_folding() {
  if (phase_ != Phase::serving || compaction_ != Compaction::wanted) return std::nullopt;
  compaction_ = Compaction::folding;
  return Folding{epoch_, log_.image.size(), log_.image.from(0)};
}

void Partition::folded(const Folding& folding, std::string changes) {
  if (compaction_ != Compaction::folding || folding.epoch != epoch_) return;
  log_.image.replace_start(folding.position, std::move(changes));
  compaction_ = Compaction::folded;
}

void Partition::begin_snapshot() {
  compaction_ = Compaction::writing;
  snapshot_tag_ = next_tag_;
  bytes_to_trim_ = topic_bytes();
  log_.snapshot_bytes = log_.image.size();
  log_.bytes_since_snapshot = 0;
}

bool Partition::may_write_pieces(BootInstant now) const {
  return pieces_ &&
         (now >= throttled_until_ || log_.bytes_since_snapshot > max_growth_while_throttled * log_.snapshot_bytes);
}

void Partition::write_pieces(BootInstant now) {
  while (pieces_->due(now)) {
    const std::string_view piece = pieces_->next(now);
    emit(Write{.is_piece = true,
               .epoch = epoch_,
               .counter = ++counter_,
               .lease = tuning_.lease,
               .parts_left = pieces_->bytes_left(),
               .bytes = piece});
    log_.bytes_since_snapshot -= piece.size();
  }
  if (pieces_->bytes_left() == 0) pieces_.reset();
}

void Partition::replace(Image image, BootInstant now) {
  invariant(ready() && !pieces_, "one batch, and one snapshot, is in flight at a time");
  log_.image = std::move(image);
  begin_snapshot();
  write(Batch::snapshot, log_.image.bytes());
  log_.bytes_since_snapshot = 0;
  sent_at_ = now;
}

void Partition::resign(std::string_view last_changes, BootInstant now) {
  invariant(ready(), "one batch is in flight at a time");
  phase_ = Phase::resigning;
  lease_end_ = {};
  write(Batch::resignation, last_changes);
  sent_at_ = now;
}

void Partition::write(Batch batch, std::string_view bytes) {
  const size_t parts = std::max<size_t>(1, (bytes.size() + tuning_.write_bytes - 1) / tuning_.write_bytes);
  for (size_t part = 0; part < parts; ++part) {
    emit(Write{.begins_snapshot = batch == Batch::snapshot && part == 0,
               .epoch = epoch_,
               .counter = ++counter_,
               .lease = batch == Batch::resignation ? Millis{0} : tuning_.lease,
               .parts_left = parts - part - 1,
               .bytes = bytes.substr(part * tuning_.write_bytes, tuning_.write_bytes)});
  }
}

void Partition::emit(const TopicRecord& record) {
  in_flight_.push_back(next_tag_);
  actions_.writes.push_back({next_tag_++, encode(record)});
  if (pace_ == Pace::stopped) log_.bytes_since_snapshot += actions_.writes.back().bytes.size() + record_overhead;
}

}  // namespace dogear::storage::replicated
