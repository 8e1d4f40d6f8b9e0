#pragma once

#include <cstdint>
#include <optional>

#include "storage/replicated/format.h"
#include "storage/replicated/image.h"

namespace dogear::storage::replicated {

// What a Kafka record costs on a broker besides its value, when it has a batch to itself.
constexpr size_t record_overhead = 70;

// The changes that bring a copy of a partition's state up to date.
struct Update {
  bool from_start = false;  // the copy must be emptied first
  Chunks changes;
};

// Decides which of a partition's records count. Every reader of the same records decides the same.
struct Replayed {
  // Takes records in the order of their offsets, and says whether this one is a write that counts. After a jump it
  // starts again. Throws protocol::Malformed.
  bool read(int64_t offset, std::string_view bytes);

  // Whether `image` lacks nothing. Otherwise records were deleted that no snapshot replaces.
  bool whole() const { return first_offset == 0 || snapshot_offset; }

  // What has counted since the last update, once the image is whole.
  std::optional<Update> take_update();

  Image image;
  int64_t first_offset = -1;
  int64_t next_offset = -1;
  int64_t epoch = -1;                      // the latest barrier
  std::optional<int64_t> snapshot_offset;  // where the last complete snapshot begins
  size_t snapshot_bytes = 0;
  size_t bytes_since_snapshot = 0;

  // Of the last write that counted. Its writer had waited out all earlier leases.
  int64_t owner = -1;
  Millis lease{0};

 private:
  // A snapshot of which more is to come.
  struct Snapshot {
    int64_t offset = 0;
    size_t covers = 0;        // how many leading bytes of the image it replaces
    size_t bytes_before = 0;  // `bytes_since_snapshot` when it began
    bool stands_in = false;   // for its barrier, which has been deleted
    std::string bytes;
  };

  void begin_epoch(int64_t number, uint64_t counter);
  void accept(int64_t offset, const Write& write, bool stands_in);
  void finish_snapshot();

  uint64_t next_counter_ = 0;
  std::string batch_;
  bool batch_is_snapshot_ = false;
  bool doubtful_ = false;  // the image rests on a snapshot that may be a fenced owner's
  std::optional<Snapshot> snapshot_;
  std::optional<size_t> updated_;  // how much of the image `take_update` has given; null if it must start again
};

}  // namespace dogear::storage::replicated
