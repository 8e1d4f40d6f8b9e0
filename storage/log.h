#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "storage/change.h"

namespace dogear::storage {

// Numbers the changes of one open log from 1, across all partitions. 0 is durable from the start.
using Sequence = uint64_t;

// The partition that holds a group, by Kafka's hash.
int32_t partition_for(std::string_view group, int32_t partitions);

// dogear's __consumer_offsets. Every method may be called from any thread, and none waits for the disk.
class Log {
 public:
  enum class Health {
    writable,
    full,    // for now: callers refuse commits, and append only what they cannot refuse
    failed,  // for good: nothing past `durable()` will ever be durable
  };

  virtual ~Log() = default;

  virtual int32_t partitions() const = 0;

  // Changes become durable in the order of these calls.
  virtual Sequence append(int32_t partition, const Change& change) = 0;

  // Every change up to this one survives a crash.
  virtual Sequence durable() const = 0;

  virtual Health health() const = 0;

  // `listener` is called, on a thread of the log's, after `durable` or `health` has changed. It must not block.
  // Once this returns, the listener that it replaced is no longer running.
  virtual void on_progress(std::function<void()> listener) = 0;
};

}  // namespace dogear::storage
