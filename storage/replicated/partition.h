// One instance's side of one partition. It has no thread, clock or socket: inputs are calls, and outputs are
// TopicActions.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "storage/replicated/replay.h"
#include "storage/replicated/snapshot_pieces.h"
#include "storage/replicated/topic_actions.h"

namespace dogear::storage::replicated {

// One batch of changes is in flight at a time, so whatever arrives during a round trip shares the next.
class Partition {
 public:
  enum class Phase {
    idle,
    following,   // it reads what another instance writes, so that it can take over without a replay
    fencing,     // the barrier is in flight
    replaying,   // up to the barrier
    waiting,     // for the previous owner's lease to end
    confirming,  // the first write is in flight
    serving,
    resigning,
  };

  // Why it is no longer held.
  enum class End {
    released,  // it resigned, was abandoned or was never taken
    lost,      // it may be taken again at once
    refused,   // its records cannot be used
    rewound,   // the topic has lost records that this instance saw acknowledged
  };

  // The start of a compaction, which takes too long for the caller's thread. Give the result of `fold` to `folded`.
  struct Folding {
    int64_t epoch = 0;
    size_t position = 0;
    Chunks changes;
  };

  explicit Partition(const Tuning& tuning) : tuning_(tuning) {}

  // These two are for a partition that is not held. `now`, here and below, must be read before the actions are
  // performed.
  void follow(Pace pace, BootInstant now);
  void take(BootInstant now);

  // The changes read since the last call. The updates add up to the whole state once this has given null after the
  // first write was sent.
  std::optional<Update> take_update();

  // Sends renewals and pieces of a snapshot, and notices that reading is stuck.
  void tick(BootInstant now);

  // Whether a batch may be sent.
  bool ready() const { return phase_ == Phase::serving && in_flight_.empty() && unchecked_.empty(); }
  void send(std::string_view changes, BootInstant now);
  void replace(Image image, BootInstant now);

  std::optional<Folding> take_folding();
  void folded(const Folding& folding, std::string changes);
  void allow_pieces(bool allowed) { pieces_allowed_ = allowed; }  // the first release cannot read them
  void throttled(BootInstant now) { throttled_until_ = now + tuning_.throttled_pause; }

  // The caller must have stopped relying on the lease.
  void resign(std::string_view last_changes, BootInstant now);

  // Forgets the partition without a write.
  void abandon(End end = End::released, std::string reason = {});

  // `offset` is null if the write failed or its outcome is unknown. `now` must be read after the report or the record
  // arrived. Each returns whether that acknowledges the batch in flight.
  bool delivered(uint64_t tag, std::optional<int64_t> offset, BootInstant now);
  bool fetched(int64_t offset, std::string_view bytes, BootInstant now);

  Phase phase() const { return phase_; }
  bool held() const { return phase_ > Phase::following; }
  End end() const { return end_; }
  const std::string& reason() const { return reason_; }
  BootInstant lease_end() const { return lease_end_; }
  BootInstant sent_at() const { return sent_at_; }
  bool whole() const { return log_.whole(); }
  bool owner_resigned() const { return log_.owner >= 0 && log_.owner == log_.epoch && log_.lease == Millis{0}; }
  const Image& records() const { return log_.image; }
  size_t topic_bytes() const { return bytes_to_trim_ + log_.snapshot_bytes + log_.bytes_since_snapshot; }
  TopicActions actions() { return std::exchange(actions_, {}); }

 private:
  enum class Batch { changes, snapshot, resignation };
  enum class Compaction { none, wanted, folding, folded, writing };

  void read_at(Pace pace, BootInstant now);
  void lose(std::string reason);
  void barrier_delivered(int64_t offset, BootInstant now);
  void finish_replay();
  void begin_snapshot();
  bool may_write_pieces(BootInstant now) const;
  void write_pieces(BootInstant now);
  void write(Batch batch, std::string_view bytes);
  void emit(const TopicRecord& record);
  bool note_gap(int64_t offset, BootInstant now);
  bool check_gap(int64_t offset, std::string_view bytes, BootInstant now);
  bool acknowledge();

  Tuning tuning_;
  Phase phase_ = Phase::idle;
  End end_ = End::released;
  std::string reason_;
  TopicActions actions_;
  Replayed log_;
  Pace pace_ = Pace::stopped;
  bool followed_ = false;  // before it was taken

  int64_t epoch_ = -1;
  uint64_t counter_ = 0;
  int64_t last_offset_ = -1;                   // acknowledged, in this epoch or an earlier one
  std::array<int64_t, 2> own_epochs_{-1, -1};  // epochs of its own, whose leases it need not wait out
  int64_t no_snapshot_at_ = -1;                // where the last replay that found no snapshot began

  uint64_t next_tag_ = 0;
  std::deque<uint64_t> in_flight_;
  std::deque<int64_t> unchecked_;  // the offsets of records that came between its writes

  Compaction compaction_ = Compaction::none;
  std::optional<SnapshotPieces> pieces_;
  uint64_t snapshot_tag_ = 0;  // of the latest snapshot's first write
  int64_t snapshot_offset_ = 0;
  size_t bytes_to_trim_ = 0;  // before that snapshot
  bool pieces_allowed_ = false;
  BootInstant throttled_until_;

  BootInstant fenced_at_;
  BootInstant fetched_at_;
  BootInstant counted_at_;  // when the last write that counts was read
  BootInstant free_at_;     // when the previous owner's lease is over
  BootInstant sent_at_;
  BootInstant lease_end_;
};

}  // namespace dogear::storage::replicated
