#pragma once

#include <algorithm>
#include <chrono>

namespace dogear {

// Limits this thread's warnings about clients, which repeat in a loop whatever has just failed.
inline bool may_warn() {
  thread_local std::chrono::steady_clock::time_point allowance;
  constexpr int burst = 10;
  const auto now = std::chrono::steady_clock::now();
  if (allowance > now + burst * std::chrono::seconds{1}) return false;
  allowance = std::max(allowance, now) + std::chrono::seconds{1};
  return true;
}

}  // namespace dogear
