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
  Millis lease{3500};
  Millis renewal{1000};  // an idle partition is written this often

  // Presence is written every `beat`. A dead instance's partitions move after `silence` and then `lease`.
  Millis beat{500};
  Millis silence{3000};
  Millis presence_history{15'000};

  Millis retry{100};             // before taking a lost partition again
  Millis stall_timeout{10'000};  // with a replay that gets no record, and before trying a refused partition again
  Millis farewell{3000};         // the longest that `close` waits for the cluster

  size_t write_bytes = size_t{512} << 10;  // of changes in one Kafka record

  // A partition is compacted when this much, and as much as its last snapshot, has been written since that snapshot.
  size_t compaction_bytes = size_t{256} << 10;

  size_t max_unacknowledged_bytes = size_t{32} << 20;
};

}  // namespace dogear::storage::replicated
