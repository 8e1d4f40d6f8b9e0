// What becomes of a partition in which dogear and the cluster differ. It has three offsets: dogear's, the cluster's,
// and the one on which they last agreed.
//
//   - One that no client has committed here follows the cluster, while the group has no members.
//   - If the group has carried on without dogear, the side that is ahead is kept.
//   - Any other change on the cluster is a conflict, for an operator to end.
#pragma once

#include "proxy/groups/group.h"
#include "proxy/groups/offsets/topic_tracker.h"

namespace dogear::groups {

// What the cluster has of a group. `topics` must have been looked up after the offsets were read: a topic's deletion
// takes its offsets with it there.
struct UpstreamOffsets {
  const Offsets& offsets;
  const TopicStates& topics;
};

// Taken before reading the cluster's copy. If it has changed by the time of the answer, the answer is out of date.
struct CopyStamp {
  Timestamp adopted;
  uint64_t version = 0;
  bool awaits_transaction = false;  // one that was open at the adoption

  friend bool operator==(const CopyStamp&, const CopyStamp&) = default;
};
CopyStamp stamp_of(const Group& group);

// Takes in what follows the cluster. Anything else that has changed there raises a conflict.
void check_offsets(StepContext& step, Group& group, UpstreamOffsets upstream);
void raise_conflict(StepContext& step, Group& group, std::string cause);

// Like `check_offsets`, for a group that may have carried on without dogear. If it has, this also ends its conflict,
// and makes any members fetch again.
void take_progress(StepContext& step, Group& group, UpstreamOffsets upstream);

// Whether the cluster has an offset that dogear did not write, and that has a leader epoch. A consumer's commit has
// one; a commit from Kafka's reset tool does not.
bool shows_consumers_commits(const StepContext& step, const Group& group, UpstreamOffsets upstream);
bool has_moved_since_conflict(const Group& group, const Offsets& upstream);

// Every partition in which the sides differ, and what `merge` would keep. Without `keep`, or without a conflict, that
// is the side that changed, and the one that is ahead if both did.
std::vector<Difference> find_differences(const StepContext& step, const Group& group, UpstreamOffsets upstream,
                                         std::optional<Side> keep);
// Ends any conflict as `find_differences` describes, and returns the differences. The offsets that lose go into the
// history.
std::vector<Difference> merge(StepContext& step, Group& group, UpstreamOffsets upstream, std::optional<Side> keep);

// Before a release that cannot write: puts the offsets that the cluster lacks into the history.
void record_unwritten(StepContext& step, Group& group);
void note_seen(StepContext& step, Group& group, const Offsets& upstream);

// Whether a fetch is to give this offset, which the cluster has just shown, in place of dogear's.
bool is_followed(const StepContext& step, const Group& group, const std::string& topic,
                 const protocol::OffsetFetchResponse::Partition& theirs);

// Whether dogear has written, imported or already dealt with this offset of the cluster's.
inline bool expects(const UpstreamCopy::Partition* copy, int64_t offset) {
  return copy != nullptr && offset != UpstreamCopy::Partition::none && (copy->seen == offset || copy->sent == offset);
}

}  // namespace dogear::groups
