// Whether a consumer is keeping up, by the rules of LinkedIn's Burrow, which need no threshold on the lag.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "protocol/types.h"

namespace dogear::groups {

// From best to worst.
enum class LagStatus { ok, warn, rewind, stall, stop };

std::string_view name_of(LagStatus status);

struct SeenCommit {
  int64_t offset = 0;
  int64_t lag = 0;  // when it was seen
  Timestamp time;
  int32_t partition = 0;
};

constexpr size_t lag_window = 10;

struct LagNow {
  int64_t lag = 0;
  Timestamp time;
  std::optional<Timestamp> behind_since;   // if it is known
  std::chrono::milliseconds resolution{};  // how often commits are looked at
};

// `window` has a partition's last commits, oldest first, and at least one.
LagStatus judge(std::span<const SeenCommit> window, const LagNow& now);

// The same while the offset is an operator's. `edit` has it, and its time.
LagStatus judge_after_edit(std::span<const SeenCommit> window, const SeenCommit& edit, LagNow now);

// At the rate at which the lag has shrunk over the window. Null if it has not.
std::optional<std::chrono::milliseconds> time_to_catch_up(std::span<const SeenCommit> window, const LagNow& now);

}  // namespace dogear::groups
