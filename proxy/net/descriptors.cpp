#include "proxy/net/descriptors.h"

#include <atomic>
#include <limits>

namespace dogear {
namespace {

std::atomic<size_t> total_descriptors = std::numeric_limits<size_t>::max();
std::atomic<size_t> taken_descriptors = 0;

}  // namespace

void Descriptors::set_total(size_t count) { total_descriptors = count; }

std::optional<Descriptors> Descriptors::take(size_t count, size_t spare) {
  const size_t taken = taken_descriptors += count;
  Descriptors share(count);
  if (taken + spare > total_descriptors) return std::nullopt;
  return share;
}

Descriptors::~Descriptors() {
  if (count_ > 0) taken_descriptors -= count_;
}

}  // namespace dogear
