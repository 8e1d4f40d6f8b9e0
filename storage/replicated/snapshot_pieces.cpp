#include "storage/replicated/snapshot_pieces.h"

#include <algorithm>

namespace dogear::storage::replicated {
namespace {

// At most this much time counts towards the next piece, so that a pause is not followed by a burst. A piece is not due
// until there is credit for this much time.
constexpr Millis max_credit_time{250};

size_t earned_in(BootClock::duration time, const Tuning& tuning) {
  return tuning.snapshot_bytes_per_second * (std::min<BootClock::duration>(time, max_credit_time) / Millis{1}) / 1000;
}

}  // namespace

size_t SnapshotPieces::credit(BootInstant now) const { return credit_ + earned_in(now - credited_at_, tuning_); }

bool SnapshotPieces::due(BootInstant now) const {
  return left_ > 0 && credit(now) >= std::min(left_, earned_in(max_credit_time, tuning_));
}

std::string_view SnapshotPieces::next(BootInstant now) {
  credit_ = credit(now);
  credited_at_ = now;
  const std::string_view chunk = *chunks_[chunk_];
  const std::string_view piece = chunk.substr(position_, std::min(credit_, tuning_.write_bytes));
  credit_ -= piece.size();
  left_ -= piece.size();
  position_ += piece.size();
  if (position_ == chunk.size()) {
    ++chunk_;
    position_ = 0;
  }
  return piece;
}

}  // namespace dogear::storage::replicated
