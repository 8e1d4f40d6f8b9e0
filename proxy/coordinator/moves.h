// An operator's adoption or release: what is asked for, and what comes of it.
#pragma once

#include <vector>

#include "proxy/groups/common/difference.h"

namespace dogear::coordinator {

struct MoveOptions {
  bool force = false;
  std::optional<groups::Side> keep;  // in a conflict
  bool dry_run = false;
};

struct MoveOutcome {
  std::string result;  // in words
  // The partitions in conflict. A dry run also has those that are only not yet mirrored.
  std::vector<groups::Difference> differences;
};

}  // namespace dogear::coordinator
