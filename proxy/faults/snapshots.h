#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "protocol/types.h"

namespace dogear::faults {

// Offsets that a test has saved, by name, in the memory of the instance that it asked. Any thread may call. Calls throw
// Refusal.
class Snapshots {
 public:
  struct Snapshot {
    std::optional<GroupId> group;  // null is all of them
    Timestamp time;
    size_t offsets = 0;
    std::string rows;  // the body of the call that restores them, which goes to each instance as it is
  };

  void save(const std::string& name, Snapshot snapshot);
  Snapshot find(const std::string& name) const;
  void remove(const std::string& name);
  std::map<std::string, Snapshot> list() const;  // without their rows

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Snapshot> by_name_;
};

}  // namespace dogear::faults
