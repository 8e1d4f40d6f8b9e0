// An operator's change to a group's offsets: a reset, a skip, an import, a restore, an undo or a delete.
#pragma once

#include <expected>

#include "proxy/groups/common/steering_report.h"
#include "proxy/groups/state/history.h"

namespace dogear::groups {

struct Group;

// What an operator asks for one partition.
struct OffsetChange {
  enum class Kind { set, shift, keep, remove };

  struct Bounds {
    int64_t start = 0;
    int64_t end = 0;
  };

  std::string topic;
  Uuid topic_id;
  int32_t partition = 0;
  Kind kind = Kind::set;
  int64_t value = 0;
  int32_t leader_epoch = -1;
  std::string metadata;
  std::optional<Bounds> bounds;  // to keep it within; `keep` needs them
  std::string note;
  bool is_outside_log = false;  // the offset that was asked for lay outside `bounds`
};

// The same, with where the offset is and where it will be. Null is no offset.
struct PlannedChange {
  OffsetChange request;
  std::optional<int64_t> current;
  std::optional<int64_t> wanted;
};

// Follows kafka-consumer-groups. Gives why, if it cannot be done.
std::expected<std::vector<PlannedChange>, std::string> plan_changes(const OffsetTable& offsets,
                                                                    std::vector<OffsetChange> requested);

// The changes go to the log as one, which must stay well below what the log takes at once.
constexpr size_t max_edit_size = size_t{64} << 20;
size_t edit_size(const GroupId& group, const OffsetTable& offsets, const std::vector<PlannedChange>& changes);

Disturbance disturbance_of(const StepContext& step, const Group& group, History::Kind kind,
                           const std::vector<PlannedChange>& changes);

// What to do about a member that is slow to give up a partition whose offset has changed.
enum class StuckOwners { wait, evict };

// Writes the offsets and takes their partitions from any running members in one step, so that nothing can come between.
// If the group cannot be steered, all its members are removed instead.
//
// `live` is set if the operator expects running members. Late commits are then fenced even in an empty group, since a
// member that is crashing may be out of the group just now, and still commit what it had fetched.
void apply_changes(StepContext& step, Group& group, HistoryEntryBuilder event,
                   const std::vector<PlannedChange>& changes, std::optional<StuckOwners> live = std::nullopt);

// What puts back the offsets that an event changed.
std::vector<OffsetChange> changes_to_undo(const History::Record& event);

// Undoes the group's change of this batch, if it has one. False if it must be asked again, as the group is moving.
bool take_back_import(StepContext& step, Group& group, int64_t batch);

}  // namespace dogear::groups
