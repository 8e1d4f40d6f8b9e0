#pragma once

#include <map>
#include <mutex>
#include <string>

#include "proxy/admin/api.h"

namespace dogear::admin {

// Offsets that a test has saved, by name, in the memory of the instance that it asked.
struct Snapshots {
  static constexpr size_t most = 1000;
  static constexpr size_t most_bytes = size_t{256} << 20;

  struct Snapshot {
    std::optional<GroupId> group;  // null is all of them
    Timestamp time;
    size_t offsets = 0;
    std::string rows;  // as JSON
  };

  std::mutex mutex;
  std::map<std::string, Snapshot> by_name;
};

}  // namespace dogear::admin
