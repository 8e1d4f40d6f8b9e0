#include "protocol/invariant.h"

#include <cstdlib>

#include <fmt/core.h>

namespace dogear {

void invariant_broken(const char* what, std::source_location where) {
  fmt::print(stderr, "dogear: internal error at {}:{}: expected that {}\n", where.file_name(), where.line(), what);
  std::abort();
}

}  // namespace dogear
