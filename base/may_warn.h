#pragma once

#include <algorithm>
#include <chrono>

namespace dogear {

// Limits this thread's warnings about clients to one a second, after a first burst. Clients retry a failed request in
// a loop, which would flood the output.
inline bool may_warn() {
  thread_local std::chrono::steady_clock::time_point allowance;
  constexpr int burst = 10;
  const auto now = std::chrono::steady_clock::now();
  if (allowance > now + burst * std::chrono::seconds{1}) return false;
  allowance = std::max(allowance, now) + std::chrono::seconds{1};
  return true;
}

}  // namespace dogear
