#pragma once

#include <string_view>

#include "storage/replicated/image.h"
#include "storage/replicated/tuning.h"

namespace dogear::storage::replicated {

// Cuts a large snapshot into pieces, and says when each may be written. Written at once, it would hold back the changes
// behind it, for as long as a producer quota takes to let it through.
class SnapshotPieces {
 public:
  SnapshotPieces(const Image& image, const Tuning& tuning, BootInstant now)
      : chunks_(image.from(0)), left_(image.size()), tuning_(tuning), credited_at_(now) {}

  // So many bytes of changes are being written, and as many of the snapshot may go with them.
  void allow(size_t bytes) { credit_ += bytes; }

  bool due(BootInstant now) const;
  std::string_view next(BootInstant now);  // valid for as long as this is
  size_t bytes_left() const { return left_; }

 private:
  size_t credit(BootInstant now) const;

  Chunks chunks_;
  size_t chunk_ = 0;
  size_t position_ = 0;  // in that chunk
  size_t left_;
  Tuning tuning_;
  size_t credit_ = 0;
  BootInstant credited_at_;
};

}  // namespace dogear::storage::replicated
