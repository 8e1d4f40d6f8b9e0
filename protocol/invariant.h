#pragma once

#include <source_location>

namespace dogear {

[[noreturn]] void invariant_broken(const char* what, std::source_location where);

// Aborts on a bug in dogear, in release builds too. Bytes from a client, a broker or a disk must never trip it.
inline void invariant(bool holds, const char* what, std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]]
    invariant_broken(what, where);
}

}  // namespace dogear
