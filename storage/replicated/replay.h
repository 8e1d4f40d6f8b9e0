#pragma once

#include <cstdint>
#include <optional>

#include "storage/replicated/format.h"
#include "storage/replicated/image.h"

namespace dogear::storage::replicated {

// What a Kafka record costs on a broker besides its value, when it has a batch to itself.
constexpr size_t record_overhead = 70;

// Decides which of a partition's records count. Every reader of the same records decides the same.
struct Replayed {
  // Takes records in the order of their offsets. After a jump it starts again. Throws protocol::Malformed.
  void read(int64_t offset, std::string_view bytes);

  // Whether `image` lacks nothing. Otherwise records were deleted that no snapshot replaces.
  bool whole() const { return first_offset == 0 || snapshot_offset; }

  Image image;
  int64_t first_offset = -1;
  int64_t epoch = -1;                      // the latest barrier
  std::optional<int64_t> snapshot_offset;  // where the last complete snapshot begins
  size_t snapshot_bytes = 0;
  size_t bytes_since_snapshot = 0;

  // Of the last write that counted. Its writer had waited out all earlier leases.
  int64_t owner = -1;
  Millis lease{0};

 private:
  void begin_epoch(int64_t number, uint64_t counter);
  void count(int64_t offset, const Write& write);

  int64_t next_offset_ = -1;
  uint64_t next_counter_ = 0;
  std::string batch_;
  std::optional<int64_t> batch_snapshot_;
};

}  // namespace dogear::storage::replicated
