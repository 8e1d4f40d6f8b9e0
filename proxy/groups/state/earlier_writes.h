#pragma once

#include <string_view>
#include <vector>

#include "protocol/types.h"

namespace dogear::groups {

// Offsets that dogear has sent to the cluster, or seen there, and has since replaced. One of them can show again: a
// write that got no answer may land late, and a broker that takes a group over may lack the last ones. Only hashes are
// kept, for the last few passes of the mirror.
class EarlierWrites {
 public:
  enum class Outcome { known, unknown };
  using Hashes = std::vector<uint32_t>;

  static uint32_t hash(std::string_view topic, int32_t partition, int64_t offset);

  void add(Instant now, Outcome outcome, Hashes hashes);
  void forget_old(Instant now);
  bool contain(Instant now, std::string_view topic, int32_t partition, int64_t offset) const;

 private:
  struct Batch {
    Instant until;
    Outcome outcome;
    Hashes hashes;  // in order
  };

  std::vector<Batch> batches_;  // oldest first
};

}  // namespace dogear::groups
