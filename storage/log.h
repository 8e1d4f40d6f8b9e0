#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "storage/records/change.h"

namespace dogear::storage {

// Identifies one appended change while the log is open. 0 is always durable. Sequences of different partitions need not
// be in the order of their appends.
using Sequence = uint64_t;

// The partition that holds a group, by Kafka's hash.
int32_t partition_for(std::string_view group, int32_t partitions);

// dogear's __consumer_offsets. Every method may be called from any thread, and none waits for the disk or the network.
class Log {
 public:
  enum class Health {
    writable,
    full,    // for now: callers refuse commits, and append only what they cannot refuse
    failed,  // for good: no pending change will ever be durable
  };

  enum class WriteStatus {
    pending,
    durable,  // and so is every earlier change of its partition
    lost,     // it will never be known to be durable, though it may be
  };

  virtual ~Log() = default;

  virtual int32_t partitions() const = 0;

  // A partition's changes become durable in the order of these calls.
  virtual Sequence append(int32_t partition, const Change& change) = 0;

  virtual WriteStatus status(Sequence sequence) const = 0;

  // Whether it is certain, at this moment, that nobody else has had a change to the partition acknowledged.
  virtual bool leased(int32_t partition) const = 0;

  virtual Health health() const = 0;

  // An instance refuses a type of record that it does not know. So each type has a level, and may be written only once
  // `common_level`, the lowest level among the instances, has reached it.
  static constexpr int newest_level = 3;
  virtual int common_level() const { return newest_level; }

  // Whether changes are waiting for a disk that has no room for them, or does not answer. That may pass.
  virtual bool stalled() const { return false; }

  // `listener` is called, on a thread of the log's, after a write's status or the health has changed. It must not
  // block. Once this returns, the listener that it replaced is no longer running.
  virtual void on_progress(std::function<void()> listener) = 0;
};

// Holds the state of the partitions that this instance owns or may get. For one partition the calls never overlap. They
// come on the log's threads, with none of its locks held, and may append. `resume` and `stop_serving` must be quick.
class StateMachine {
 public:
  virtual ~StateMachine() = default;

  // Starts from an empty partition, at first and after each `drop`. Of two records for one key the later wins. Throws
  // protocol::Malformed.
  virtual void replay(int32_t partition, const Record& record) = 0;

  // Everything is replayed and the lease is held, so appends may begin.
  virtual void serve(int32_t partition) = 0;

  // The lease had lapsed and is about to be held again, with nothing lost.
  virtual void resume(int32_t partition) = 0;

  // No append to the partition follows this call's return. Pending changes may yet become durable.
  virtual void stop_serving(int32_t partition) = 0;

  // The same, and forgets the partition.
  virtual void drop(int32_t partition) = 0;
};

// For a change that is too large for the log to take whole, as one round of expiry over many groups can be. It is cut
// between groups, which do not depend on each other, and inside a group only where that alone is over `max_bytes`.
Sequence append_in_pieces(Log& log, int32_t partition, const Change& change, size_t max_bytes);

}  // namespace dogear::storage
