#include "proxy/groups/state/earlier_writes.h"

#include <algorithm>

#include <boost/container_hash/hash.hpp>

namespace dogear::groups {

using namespace std::chrono_literals;

uint32_t EarlierWrites::hash(std::string_view topic, int32_t partition, int64_t offset) {
  return static_cast<uint32_t>(boost::hash_value(std::tuple{topic, partition, offset}));
}

void EarlierWrites::add(Instant now, Outcome outcome, Hashes hashes) {
  constexpr int max_batches = 8;  // of each outcome
  if (hashes.empty()) return;
  if (std::ranges::count(batches_, outcome, &Batch::outcome) == max_batches)
    batches_.erase(std::ranges::find(batches_, outcome, &Batch::outcome));
  std::ranges::sort(hashes);
  // The sender of an unanswered write may be frozen for long. A broker's failover is soon over.
  batches_.push_back({now + (outcome == Outcome::unknown ? 60min : 5min), outcome, std::move(hashes)});
}

void EarlierWrites::forget_old(Instant now) {
  std::erase_if(batches_, [&](const Batch& batch) { return batch.until <= now; });
}

bool EarlierWrites::contain(Instant now, std::string_view topic, int32_t partition, int64_t offset) const {
  const uint32_t wanted = hash(topic, partition, offset);
  return std::ranges::any_of(batches_, [&](const Batch& batch) {
    return now < batch.until && std::ranges::binary_search(batch.hashes, wanted);
  });
}

}  // namespace dogear::groups
