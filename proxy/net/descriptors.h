#pragma once

#include <cstddef>
#include <optional>
#include <utility>

namespace dogear {

// A share of the file descriptors that the process has for relaying. The rest are kept for the log, dogear's own client
// and the HTTP port, so that no number of connections can stop commits. Thread-safe.
class Descriptors {
 public:
  // Until this is called there is no limit.
  static void set_total(size_t count);

  // Reserves `count` until the result is destroyed. Null if that would leave fewer than `spare`.
  static std::optional<Descriptors> take(size_t count, size_t spare = 0);

  Descriptors(Descriptors&& other) noexcept : count_(std::exchange(other.count_, 0)) {}
  Descriptors& operator=(Descriptors&& other) noexcept {
    std::swap(count_, other.count_);
    return *this;
  }
  ~Descriptors();

 private:
  explicit Descriptors(size_t count) : count_(count) {}

  size_t count_;
};

}  // namespace dogear
