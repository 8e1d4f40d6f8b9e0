#include "proxy/groups/mirror/earlier_writes.h"

#include <algorithm>

#include <boost/crc.hpp>
#include <boost/endian/conversion.hpp>

namespace dogear::groups {

using namespace std::chrono_literals;
using storage::EarlierWrites;

namespace {

// A broker's failover is soon over. The sender of an unanswered write may be frozen for long.
constexpr auto overwritten_time = 5min;
constexpr size_t max_overwritten_passes = 8;
constexpr auto unanswered_time = 1h;
constexpr size_t max_unanswered = 100'000;  // past which only the last write's are kept

}  // namespace

int32_t hash_of_write(std::string_view topic, int32_t partition, int64_t offset) {
  const std::array numbers{boost::endian::native_to_big(int64_t{partition}), boost::endian::native_to_big(offset)};
  boost::crc_32_type crc;
  crc.process_bytes(topic.data(), topic.size());
  crc.process_bytes(numbers.data(), sizeof numbers);
  return static_cast<int32_t>(crc.checksum());
}

void remember_overwritten(const StepContext& step, Group& group, WriteHashes hashes) {
  if (hashes.empty()) return;
  std::vector<EarlierWrites>& passes = group.mirror.overwritten;
  if (passes.size() == max_overwritten_passes) passes.erase(passes.begin());
  std::ranges::sort(hashes);
  hashes.shrink_to_fit();
  passes.push_back({step.wall_clock + overwritten_time, std::move(hashes)});
}

void remember_unanswered(StepContext& step, Group& group, WriteHashes hashes) {
  if (hashes.empty()) return;
  if (const auto& before = group.ownership.unanswered; before && before->hashes.size() < max_unanswered)
    hashes.insert(hashes.end(), before->hashes.begin(), before->hashes.end());
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  group.change_ownership(step, [&](storage::OwnershipRecord& ownership) {
    ownership.unanswered = {step.wall_clock + unanswered_time, std::move(hashes)};
  });
}

void forget_earlier_writes(StepContext& step, Group& group) {
  const auto is_old = [&](const EarlierWrites& writes) { return writes.until <= step.wall_clock; };
  std::erase_if(group.mirror.overwritten, is_old);
  if (group.ownership.unanswered && is_old(*group.ownership.unanswered))
    group.change_ownership(step, [](auto& ownership) { ownership.unanswered.reset(); });
}

bool is_earlier_write(const StepContext& step, const Group& group, const std::string& topic, int32_t partition,
                      int64_t offset) {
  const auto has_it = [&, hash = hash_of_write(topic, partition, offset)](const EarlierWrites& writes) {
    return step.wall_clock < writes.until && std::ranges::binary_search(writes.hashes, hash);
  };
  if (group.ownership.unanswered && has_it(*group.ownership.unanswered)) return true;
  // After a rewind, a consumer on the cluster is likely to reach the same offset again.
  const Offset* ours = OffsetTable::find(group.offsets.of(topic), partition);
  return ours != nullptr && offset < ours->offset && std::ranges::any_of(group.mirror.overwritten, has_it);
}

}  // namespace dogear::groups
