#include "storage/replicated/shares.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace dogear::storage::replicated {
namespace {

// How many more partitions each taker should have. What does not divide evenly stays where it is.
std::map<uint64_t, int> room_of(const InstanceIds& takers, const Owners& owners) {
  std::map<uint64_t, int> room;
  if (takers.empty()) return room;
  for (const uint64_t id : takers) room[id] = static_cast<int>(owners.size() / takers.size());
  for (const auto& owner : owners) {
    if (owner && room.contains(*owner)) --room[*owner];
  }
  size_t extra = owners.size() % takers.size();
  const std::map<uint64_t, int> even = room;
  for (const bool over : {true, false}) {
    for (const auto& [id, free] : even) {
      if (extra == 0 || (free < 0) != over) continue;
      ++room[id];
      --extra;
    }
  }
  return room;
}

}  // namespace

Owners assign_free(const InstanceIds& takers, Owners owners) {
  std::map<uint64_t, int> room = room_of(takers, owners);
  auto taker = room.begin();
  for (auto& owner : owners) {
    while (taker != room.end() && taker->second <= 0) ++taker;
    if (owner || taker == room.end()) continue;
    --taker->second;
    owner = taker->first;
  }
  return owners;
}

Owners without_surplus(const InstanceIds& takers, Owners owners) {
  std::map<uint64_t, int> room = room_of(takers, owners);
  for (std::optional<uint64_t>& owner : std::views::reverse(owners)) {
    if (owner && (!takers.contains(*owner) || room[*owner]++ < 0)) owner.reset();
  }
  return owners;
}

Owners successors(const InstanceIds& takers, const Owners& owners) {
  Owners next(owners.size());
  for (const uint64_t gone : takers) {
    InstanceIds others = takers;
    others.erase(gone);
    Owners left = owners;
    std::ranges::replace(left, std::optional{gone}, std::optional<uint64_t>{});
    left = assign_free(others, std::move(left));
    for (size_t i = 0; i < owners.size(); ++i) {
      if (owners[i] == gone) next[i] = left[i];
    }
  }
  return next;
}

}  // namespace dogear::storage::replicated
