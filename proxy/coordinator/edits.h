// An operator's changes to offsets: what is asked for, and the plan that comes of it.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "proxy/cluster/cluster.h"
#include "proxy/groups/control/resets.h"

namespace dogear::coordinator {

struct EditOptions {
  bool execute = false;  // otherwise it only plans
  bool live = false;     // without it, a group with members is refused
  int64_t batch = 0;     // the number of the import that this edit is part of, or 0
  groups::StuckOwners stuck = groups::StuckOwners::wait;
};

struct Reset {
  enum class To { earliest, latest, current, offset, shift, time };

  To to = To::earliest;
  int64_t value = 0;           // the offset, the shift or the time in ms, as `to` says
  groups::TopicChoice topics;  // empty means all that have offsets
};

// Moves a group past the next records at a partition's committed offset.
struct Skip {
  static constexpr size_t max_count = 10'000;

  TopicPartition partition;
  size_t count = 1;
  std::optional<int64_t> from;  // the first one's offset, as the caller has seen it
  std::optional<std::string> dead_letter_topic;
  bool uncommitted = false;  // the consumer reads aborted records too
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

// What an edit would change or, if `executed`, has changed.
struct EditPlan {
  groups::History::Kind kind{};
  GroupId group;
  bool executed = false;
  size_t members = 0;
  std::vector<groups::PlannedChange> changes;
  // For an undo: the number of the history entry that it reverses, and that entry without its topics.
  std::optional<std::pair<int64_t, groups::History::Record>> undone;
  groups::Disturbance disturbance;
  bool creates_group = false;
  std::vector<std::string> warnings;
  // The history entry that an undo would have reversed when the plan was made. It reveals edits made since.
  std::optional<int64_t> last_edit;
  std::string id;                             // by which it can be applied; empty if it cannot
  std::vector<cluster::TopicRecord> records;  // of a skip: those that it passes, and the next few
};

}  // namespace dogear::coordinator
