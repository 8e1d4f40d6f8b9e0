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
#include "storage/replicated/topic_actions.h"

namespace dogear::storage::replicated {

// One batch of changes is in flight at a time, so whatever arrives during a round trip shares the next.
class Partition {
 public:
  enum class Phase {
    idle,
    fencing,     // the barrier is in flight
    replaying,   // up to the barrier
    loading,     // the caller reads `records`, then calls `loaded`
    waiting,     // for the previous owner's lease to end
    confirming,  // the first write is in flight
    serving,
    resigning,
  };

  // Why it is idle.
  enum class End {
    released,  // it resigned, was abandoned or was never taken
    lost,      // it may be taken again at once
    refused,   // its records cannot be used
    rewound,   // the topic has lost records that this instance saw acknowledged
  };

  explicit Partition(const Tuning& tuning) : tuning_(tuning) {}

  void take();
  void loaded();

  // Sends renewals and notices a stuck replay. `now`, here and below, must be read before the effects are performed.
  void tick(BootInstant now);

  // Whether a batch may be sent.
  bool ready() const { return phase_ == Phase::serving && in_flight_.empty(); }
  void send(std::string_view changes, BootInstant now);
  void replace(Image image, BootInstant now);

  // The caller must have stopped relying on the lease.
  void resign(std::string_view last_changes, BootInstant now);

  // Forgets the partition without a write.
  void abandon(End end = End::released, std::string reason = {});

  // `offset` is null if the write failed or its outcome is unknown. `now` must be read after the report arrived.
  // Returns whether that acknowledges the batch in flight.
  bool delivered(uint64_t tag, std::optional<int64_t> offset, BootInstant now);
  void fetched(int64_t offset, std::string_view bytes, BootInstant now);

  Phase phase() const { return phase_; }
  End end() const { return end_; }
  const std::string& reason() const { return reason_; }
  BootInstant lease_end() const { return lease_end_; }
  std::string_view records() const { return log_.image.bytes(); }
  size_t topic_bytes() const { return log_.snapshot_bytes + log_.bytes_since_snapshot; }
  TopicActions actions() { return std::exchange(actions_, {}); }

 private:
  enum class Batch { changes, snapshot, resignation };

  void fenced(int64_t offset, BootInstant now);
  void finish_replay();
  void write(Batch batch, std::string_view bytes, BootInstant now);
  void emit(const TopicRecord& record);
  void acknowledge();

  Tuning tuning_;
  Phase phase_ = Phase::idle;
  End end_ = End::released;
  std::string reason_;
  TopicActions actions_;
  Replayed log_;

  int64_t epoch_ = -1;
  uint64_t counter_ = 0;
  int64_t last_offset_ = -1;  // acknowledged, in this epoch or an earlier one
  std::array<int64_t, 2> own_epochs_{-1, -1};
  int64_t headless_at_ = -1;  // where the last replay that found no snapshot began
  bool compaction_due_ = false;

  uint64_t next_tag_ = 0;
  std::deque<uint64_t> in_flight_;
  std::optional<int64_t> snapshot_in_flight_;  // the offset that it must get

  BootInstant fenced_at_;
  BootInstant fetched_at_;
  BootInstant free_at_;
  BootInstant sent_at_;
  BootInstant lease_end_;
};

}  // namespace dogear::storage::replicated
