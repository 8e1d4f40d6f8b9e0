#pragma once

#include "storage/records/operator_records.h"

namespace dogear::groups {

// The settings of a group's policies that stop its consumers' mistakes. Each has the values of storage::Policy.
struct GuardRails {
  int64_t new_partitions = storage::Policy::off;
  int64_t start = storage::Policy::off;
  int64_t foreign_commits = storage::Policy::off;

  bool fixes_starts() const { return new_partitions != storage::Policy::off || start != storage::Policy::off; }
};

}  // namespace dogear::groups
