#include "proxy/groups/lag/windows.h"

#include <algorithm>
#include <utility>

#include "proxy/groups/common/packing.h"

namespace dogear::groups {

using std::chrono::milliseconds;

namespace {

// Partitions are mostly committed together, so a commit's time is near that of the same one in the window before.
int64_t near_time(Commits before, Commits window, size_t index) {
  const Timestamp near = index < before.size() ? before[index].time : index > 0 ? window[index - 1].time : Timestamp{};
  return near.time_since_epoch().count();
}

}  // namespace

Commits window_of(Commits windows, int32_t partition) {
  const auto found = std::ranges::equal_range(windows, partition, {}, &SeenCommit::partition);
  return {found.begin(), found.end()};
}

std::vector<SeenCommit> trimmed(Commits windows, SilentWindows silent, Timestamp now) {
  std::vector<SeenCommit> kept;
  kept.reserve(windows.size());
  while (!windows.empty()) {
    const Commits all = window_of(windows, windows.front().partition);
    windows = windows.subspan(all.size());
    const Commits window = all.last(std::min(all.size(), lag_window));
    const milliseconds memory = std::max<milliseconds>(window_memory, window.back().time - window.front().time);
    if (silent == SilentWindows::keep || now - window.back().time <= memory)
      kept.insert(kept.end(), window.begin(), window.end());
  }
  return kept;
}

void pack_windows(Commits windows, std::string& packed) {
  Packer numbers;
  numbers.add(std::ssize(windows));
  int64_t offset = 0;
  for (Commits before; !windows.empty();) {
    const Commits window = window_of(windows, windows.front().partition);
    numbers.add(window.front().partition, before.empty() ? 0 : before.front().partition);
    numbers.add(std::ssize(window));
    for (size_t i = 0; i < window.size(); ++i) {
      numbers.add(window[i].offset, std::exchange(offset, window[i].offset));
      numbers.add(window[i].lag);
      numbers.add(window[i].time.time_since_epoch().count(), near_time(before, window, i));
    }
    windows = windows.subspan((before = window).size());
  }
  numbers.copy_to(packed);
}

std::vector<SeenCommit> unpack_windows(std::string_view packed) {
  Unpacker numbers(packed);
  std::vector<SeenCommit> windows(numbers.next());
  int64_t offset = 0;
  Commits before;
  for (std::span rest = windows; !rest.empty();) {
    const auto partition = static_cast<int32_t>(numbers.next(before.empty() ? 0 : before.front().partition));
    const std::span window = rest.first(numbers.next());
    for (size_t i = 0; i < window.size(); ++i) {
      window[i] = {.offset = offset = numbers.next(offset), .lag = numbers.next(), .partition = partition};
      window[i].time = Timestamp{milliseconds{numbers.next(near_time(before, window, i))}};
    }
    rest = rest.subspan((before = window).size());
  }
  return windows;
}

}  // namespace dogear::groups
