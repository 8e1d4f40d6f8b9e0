#pragma once

#include <chrono>
#include <optional>

namespace dogear::groups {

// How long a group's offsets are kept.
struct Retention {
  std::optional<std::chrono::milliseconds> time;  // null is for ever
  bool by_policy = false;  // if so, it also overrides the time that an old client's commit asks for
};

}  // namespace dogear::groups
