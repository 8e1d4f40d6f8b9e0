#include "storage/replicated/replay.h"

#include <utility>

#include "protocol/wire.h"

namespace dogear::storage::replicated {

bool Replayed::read(int64_t offset, std::string_view bytes) {
  if (offset != next_offset) {
    *this = {};
    first_offset = offset;
  }
  next_offset = offset + 1;
  bytes_since_snapshot += bytes.size() + record_overhead;

  const TopicRecord record = decode(bytes);
  if (std::holds_alternative<Barrier>(record)) {
    begin_epoch(offset, 1);
    return false;
  }
  const auto* write = std::get_if<Write>(&record);
  if (write == nullptr) throw protocol::Malformed("a presence record is among the changes");

  // A snapshot stands in for its deleted barrier. A broker that crashed may bring back some deleted records, and a
  // fenced owner's snapshot among them is believed only until the true one comes, whose epoch is later.
  const bool stands_in = write->begins_snapshot && write->epoch > epoch && write->epoch < first_offset;
  if (stands_in) begin_epoch(write->epoch, write->counter);
  if (write->epoch != epoch) return false;            // its writer was fenced
  if (write->counter != next_counter_) return false;  // a duplicate, or an earlier write is missing
  accept(offset, *write, stands_in);
  return true;
}

void Replayed::begin_epoch(int64_t number, uint64_t counter) {
  epoch = number;
  next_counter_ = counter;
  batch_.clear();
  batch_is_snapshot_ = false;
  snapshot_.reset();
}

void Replayed::accept(int64_t offset, const Write& write, bool stands_in) {
  ++next_counter_;
  owner = write.epoch;
  lease = write.lease;
  if (write.begins_snapshot) {
    snapshot_ = {offset, image.size(), bytes_since_snapshot - write.bytes.size(), stands_in};
    batch_is_snapshot_ = !write.is_piece;
  }
  if (write.is_piece || batch_is_snapshot_) {
    if (!snapshot_) throw protocol::Malformed("a piece of a snapshot follows no first one");
    snapshot_->bytes += write.bytes;
    if (write.parts_left == 0) finish_snapshot();
    return;
  }
  batch_ += write.bytes;
  if (write.parts_left > 0) return;
  image.add(batch_);
  batch_.clear();
}

// A snapshot in pieces only repeats what came before it. So a copy of the state need not be rebuilt, if it has had all
// of that from records that can be trusted.
void Replayed::finish_snapshot() {
  if (batch_is_snapshot_ || doubtful_ || snapshot_->stands_in || updated_ < snapshot_->covers) updated_.reset();
  if (updated_) *updated_ = *updated_ - snapshot_->covers + snapshot_->bytes.size();
  doubtful_ = snapshot_->stands_in;
  snapshot_offset = snapshot_->offset;
  snapshot_bytes = snapshot_->bytes.size();
  bytes_since_snapshot -= snapshot_->bytes_before + snapshot_bytes;
  image.replace_start(snapshot_->covers, std::move(snapshot_->bytes));
  snapshot_.reset();
  batch_is_snapshot_ = false;
}

std::optional<Update> Replayed::take_update() {
  if (!whole() || updated_ == image.size()) return std::nullopt;
  const std::optional<size_t> position = std::exchange(updated_, image.size());
  return Update{!position, image.from(position.value_or(0))};
}

}  // namespace dogear::storage::replicated
