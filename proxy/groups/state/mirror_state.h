// What the mirror knows of one group. The rules are in ../mirror.
#pragma once

#include "proxy/groups/common/difference.h"
#include "proxy/groups/state/offset_table.h"
#include "proxy/groups/state/upstream_copy.h"

namespace dogear::groups {

// To a consumer a negative offset means none, except that kafkajs commits -2 for the start of the log.
inline bool is_mirrored(int64_t offset) { return offset >= 0 || offset == -2; }

// Whether an offset is still the one that was imported, and so the cluster's to change while there are no members.
inline bool is_imported(const Offset& ours, const UpstreamCopy::Partition* copy) {
  return copy != nullptr && copy->imported == ours.commit_time;
}

// How the mirror is getting on with the group. It is not stored.
struct MirrorProgress {
  bool uncompared = false;       // not yet compared with the cluster since dogear started; see comparison.h
  bool comparing = false;        // a comparison is under way on some client's connection
  bool members_unheard = false;  // no request since dogear started or a conflict began, so all may be gone
  bool slow = false;             // its coordinator did not answer promptly
  bool offsets_changed = false;
  bool by_member = false;     // the last commit came from a member
  bool removal_owed = false;  // something is to be deleted from the cluster's copy
  bool delete_refused = false;
  bool skips_unknown_topics = false;  // in the last pass
  bool writing = false;               // between a plan and its outcome
  bool resetting_expiry = false;      // a member of dogear's own is joining and leaving the cluster's group
  Instant checked;                    // against the cluster
  Instant copied;                     // when the last write was planned
  Instant progressed;                 // when the last commit came that only moved forwards
  Instant held_until;                 // only such commits are waiting, and they may wait until then
  Instant not_before;                 // after a failure
  Instant unconfirmed_write_until;    // a write that got no answer may land until then
  std::string failure;
  bool write_unanswered = false;                    // the last write got no answer
  std::vector<storage::EarlierWrites> overwritten;  // by the last few passes, oldest first
  std::vector<Difference> merged;                   // the last merge's result, until its operator collects it

  bool empty() const { return !resetting_expiry; }

  // To be copied at once.
  void note_change() {
    offsets_changed = true;
    held_until = {};
  }

  // To be copied at the group's next turn, unless it has been idle for an interval.
  void note_progress(const GroupId& group, Instant now, std::chrono::milliseconds interval) {
    if (now >= std::exchange(progressed, now) + interval) return note_change();
    if (std::exchange(offsets_changed, true)) return;
    // Each group has its own moment in the interval, or all that started together would be written in one burst.
    const std::chrono::milliseconds moment{std::hash<std::string>{}(group.text) % interval.count()};
    const Instant earliest = copied + std::chrono::seconds{1};  // the last copy may have been a little early
    held_until = std::min(earliest + interval - (earliest.time_since_epoch() + moment) % interval, copied + interval);
  }
};

}  // namespace dogear::groups
