#include "proxy/groups/lag/lag_status.h"

#include <algorithm>
#include <array>

namespace dogear::groups {

using std::chrono::milliseconds;

namespace {

constexpr size_t fewest_for_a_trend = 3;

bool has_stopped(std::span<const SeenCommit> window, const LagNow& now) {
  // A consumer of a quiet topic has had nothing to commit until it fell behind.
  const Timestamp silent_since = std::max(window.back().time, now.behind_since.value_or(Timestamp{}));
  return now.time - silent_since > std::max(window.back().time - window.front().time, 3 * now.resolution);
}

// It counts until the consumer is back where it was.
bool has_rewound(std::span<const SeenCommit> window) {
  return std::ranges::any_of(window, [&](const SeenCommit& one) { return one.offset > window.back().offset; });
}

}  // namespace

std::string_view name_of(LagStatus status) {
  constexpr auto names = std::to_array<std::string_view>({"OK", "WARN", "REWIND", "STALL", "STOP"});
  return names.at(static_cast<size_t>(status));
}

LagStatus judge(std::span<const SeenCommit> window, const LagNow& now) {
  if (now.lag == 0) return LagStatus::ok;
  if (has_stopped(window, now)) return LagStatus::stop;
  if (has_rewound(window)) return LagStatus::rewind;
  if (window.size() < fewest_for_a_trend || std::ranges::find(window, 0, &SeenCommit::lag) != window.end())
    return LagStatus::ok;
  if (window.front().offset == window.back().offset) return LagStatus::stall;
  // One that keeps up with a transactional topic has a lag of a marker or two at each commit.
  const bool falls_behind =
      window.back().lag > window.front().lag + 1 && std::ranges::is_sorted(window, {}, &SeenCommit::lag);
  return falls_behind ? LagStatus::warn : LagStatus::ok;
}

LagStatus judge_after_edit(std::span<const SeenCommit> window, const SeenCommit& edit, LagNow now) {
  now.behind_since = std::max(edit.time, now.behind_since.value_or(edit.time));
  if (has_stopped(window, now)) return LagStatus::stop;
  return edit.offset < window.back().offset ? LagStatus::rewind : LagStatus::ok;
}

std::optional<milliseconds> time_to_catch_up(std::span<const SeenCommit> window, const LagNow& now) {
  if (now.lag == 0) return milliseconds{0};
  if (has_stopped(window, now)) return std::nullopt;
  // Only the commits since the last rewind tell the consumer's pace.
  auto first = std::prev(window.end());
  while (first != window.begin() && std::prev(first)->offset <= first->offset) --first;
  const int64_t gained = first->lag - window.back().lag;
  const auto took = static_cast<double>((window.back().time - first->time).count());
  if (gained <= 0 || took <= 0) return std::nullopt;
  constexpr double longest_ms = 1e15;
  return milliseconds{
      static_cast<int64_t>(std::min(took * static_cast<double>(now.lag) / static_cast<double>(gained), longest_ms))};
}

}  // namespace dogear::groups
