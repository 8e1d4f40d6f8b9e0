// An operator's changes to offsets: what is asked for, and the plan that comes of it.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "proxy/groups/control/resets.h"

namespace dogear::coordinator {

struct EditOptions {
  bool execute = false;  // otherwise it only plans
  bool live = false;     // makes running members rejoin; without it, a group with members is refused
  int64_t batch = 0;     // of an import
};

struct Reset {
  enum class To { earliest, latest, current, offset, shift, time };

  To to = To::earliest;
  int64_t value = 0;
  std::map<std::string, std::set<int32_t>> topics;  // none is all that have offsets; no partitions is all
};

// Each group's changes are fetched when its turn comes, since a file may have a million. A change's note says where it
// comes from, for the errors.
struct Import {
  std::vector<GroupId> groups;
  std::function<std::vector<groups::OffsetChange>(size_t index)> changes_of;
};

// The parts of an import that must reach every instance.
struct ImportSteps {
  std::function<void(int64_t batch)> apply;
  std::function<void(int64_t batch)> take_back;
};

struct EditPlan {
  groups::History::Kind kind{};
  GroupId group;
  bool executed = false;
  size_t members = 0;
  std::vector<groups::PlannedChange> changes;
  std::optional<std::pair<int64_t, groups::History::Record>> undone;  // its number, and itself without its topics
};

}  // namespace dogear::coordinator
