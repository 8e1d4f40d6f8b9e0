#include "protocol/invariant.h"

#include <poll.h>
#include <unistd.h>

#include <cstdlib>

#include <fmt/core.h>

namespace dogear {

void invariant_broken(const char* what, std::source_location where) {
  // A standard error that nobody reads must not keep a broken process alive.
  constexpr int wait_ms = 2000;
  if (pollfd out{.fd = STDERR_FILENO, .events = POLLOUT}; poll(&out, 1, wait_ms) != 0)
    fmt::print(stderr, "dogear: internal error at {}:{}: expected that {}\n", where.file_name(), where.line(), what);
  std::abort();
}

}  // namespace dogear
