#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace dogear::groups {

enum class Side { dogear, cluster };

// A partition in which dogear and the cluster have different offsets. Null is no offset.
struct Difference {
  std::string topic;
  int32_t partition = 0;
  std::optional<int64_t> ours;
  std::optional<int64_t> theirs;
  std::optional<int64_t> agreed;  // the last offset that both sides had
  Side kept = Side::dogear;
};

}  // namespace dogear::groups
