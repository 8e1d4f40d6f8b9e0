// The replicated log's clock, times and sizes.
#pragma once

#include <chrono>
#include <cstddef>

#include "base/environment.h"

namespace dogear::storage::replicated {

// Unlike the steady clock it counts while the machine is suspended, so no lease outlives a sleep.
struct BootClock {
  using duration = std::chrono::nanoseconds;
  using time_point = std::chrono::time_point<BootClock>;

  static time_point now(const Environment& environment) { return time_point{environment.since_boot()}; }
};
using BootInstant = BootClock::time_point;
using Millis = std::chrono::milliseconds;

// Instances need not agree on these for safety: each write names its own lease.
struct Tuning {
  // A failover takes at least this long. A lease that lapses only makes reads wait for a write.
  Millis lease{1250};
  Millis renewal{600};  // an idle partition is written this often

  Millis beat{500};                 // between presence records
  Millis silence{2500};             // after which an instance counts as dead
  Millis silence_when_closed{750};  // the same if its port refuses connections, as after a kill
  Millis unreachable{2000};         // for which an instance may be alive and not answer the others
  Millis recovery{5000};            // by which instances may differ in finding a failed broker's successor
  Millis presence_history{15'000};  // for which presence records are kept

  Millis retry{100};             // before taking a lost partition again
  Millis stall_timeout{10'000};  // with a replay that gets no record, and before trying a refused partition again
  Millis handover{10'000};       // the longest that a leaving instance serves on, while its successors load
  Millis release{3500};          // the longest that a successor waits for a live owner to resign
  Millis close_timeout{3000};    // the longest that `close` waits for the cluster after the handover

  size_t write_bytes = 512 * kibibyte;  // of changes in one Kafka record

  // A partition is compacted when this much, and as much as its last snapshot, has been written since that snapshot.
  size_t compaction_bytes = 256 * kibibyte;

  // A larger snapshot is written in pieces: a byte for each byte of changes, and this much a second besides.
  size_t whole_snapshot_bytes = 256 * kibibyte;
  size_t snapshot_bytes_per_second = 128 * kibibyte;
  Millis throttled_pause{2000};  // without pieces, after a broker has enforced a quota

  size_t max_unacknowledged_bytes = 32 * mebibyte;
};

}  // namespace dogear::storage::replicated
