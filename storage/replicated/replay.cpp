#include "storage/replicated/replay.h"

#include <utility>

#include "protocol/wire.h"

namespace dogear::storage::replicated {

void Replayed::read(int64_t offset, std::string_view bytes) {
  if (offset != next_offset_) {
    *this = {};
    first_offset = offset;
  }
  next_offset_ = offset + 1;
  bytes_since_snapshot += bytes.size() + record_overhead;

  const TopicRecord record = decode(bytes);
  if (std::holds_alternative<Barrier>(record)) return begin_epoch(offset, 1);
  const auto* write = std::get_if<Write>(&record);
  if (write == nullptr) throw protocol::Malformed("a presence record is among the changes");

  // A snapshot stands in for its deleted barrier. A broker that crashed may bring back some deleted records, and a
  // fenced owner's snapshot among them is believed only until the true one comes, whose epoch is later.
  if (write->begins_snapshot && write->epoch > epoch && write->epoch < first_offset) {
    begin_epoch(write->epoch, write->counter);
  }
  if (write->epoch != epoch) return;            // its writer was fenced
  if (write->counter != next_counter_) return;  // a duplicate, or an earlier write is missing
  count(offset, *write);
}

void Replayed::begin_epoch(int64_t number, uint64_t counter) {
  epoch = number;
  next_counter_ = counter;
  batch_.clear();
  batch_snapshot_.reset();
}

void Replayed::count(int64_t offset, const Write& write) {
  ++next_counter_;
  owner = write.epoch;
  lease = write.lease;
  if (write.begins_snapshot) batch_snapshot_ = offset;
  batch_ += write.bytes;
  if (write.parts_left > 0) return;

  if (batch_snapshot_) {
    snapshot_offset = std::exchange(batch_snapshot_, {});
    snapshot_bytes = batch_.size();
    bytes_since_snapshot = 0;
    image = Image(std::move(batch_));
  } else {
    image.add(batch_);
  }
  batch_.clear();
}

}  // namespace dogear::storage::replicated
