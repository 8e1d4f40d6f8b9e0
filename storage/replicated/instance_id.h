#pragma once

#include <cstdint>
#include <random>

namespace dogear::storage::replicated {

inline uint64_t random_instance() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>()(source);
}

}  // namespace dogear::storage::replicated
