// What the mirror does to one group. It reads the cluster's copy, plans, waits for the plan's records to be durable,
// writes, and reports. Nothing fences its writes, so a group has one such pass at a time.
#pragma once

#include "proxy/groups/mirror/differences.h"

namespace dogear::groups {

// A request that got no answer may still be in a broker's queue, and must not overtake the next.
constexpr std::chrono::seconds late_write_time{10};

struct MirrorMode {
  bool write = true;            // without this it only checks the cluster's copy, and deletes from it
  bool resolve = false;         // an operator has asked to end a conflict, or to release the group
  std::optional<Side> keep;     // that operator's choice
  std::string_view caller;      // that operator, for the history
  bool rewrite = false;         // also the offsets that the cluster has already
  bool unknown_topics = false;  // also the offsets whose topic the broker that was asked does not know
};

// Whether the mirror's threads have anything to do for the group, but for checking it now and then.
bool needs_mirror(const Group& group);

enum class MirrorDue { no, check, change };

// How often an unchanged group is compared with the cluster's copy, at most.
constexpr std::chrono::seconds check_interval{5};

// Commits that only move forwards may wait for the group's next turn. They count as due if that comes by `soon`.
MirrorDue mirror_due(const StepContext& step, const Group& group, const MirrorMode& mode, Instant soon);

struct MirrorPlan {
  bool delete_group = false;  // first
  Offsets deletes;
  Offsets writes;
  bool rewrites_all = false;
  bool held_back = false;  // something had to be left, since it could erase a witness

  bool empty() const { return !delete_group && deletes.empty() && writes.empty(); }
};

MirrorPlan plan_mirror(StepContext& step, Group& group, UpstreamOffsets upstream, const MirrorMode& mode);

struct MirrorFailure {
  Error error{};  // request_timed_out if the cluster may yet carry the request out
  std::string message;
};

struct MirrorOutcome {
  std::optional<MirrorFailure> of_group_delete;
  std::optional<MirrorFailure> of_rest;  // or of the read, with an empty plan
};

void finish_mirror(StepContext& step, Group& group, const MirrorPlan& plan, const MirrorOutcome& outcome);

// Whether a release must delete the cluster's copy and write it anew, as that of a group that never had members. There
// are two reasons. The cluster would expire the copy as a whole, and after the release nobody rewrites it. Or the group
// is handed over for another protocol, and an expiry reset may have made the copy a KIP-848 group, which Kafka cannot
// convert to a streams or share group.
bool needs_new_copy(const Group& group);
void recreate_copy(StepContext& step, Group& group);      // by the next passes
bool keep_refused_copy(StepContext& step, Group& group);  // undoes that if the cluster has refused the delete

// Whether the cluster is known to have an offset, though perhaps an older one, for each partition that has one here.
bool has_whole_copy(const Group& group);
// Whether it was last seen with the very same offsets.
bool has_current_copy(const Group& group);

// A listing that was asked for at `asked` shows the group with members on the cluster.
void note_upstream_members(StepContext& step, Group& group, Instant asked);

// Monitors that read __consumer_offsets, as Burrow does, forget a group at its tombstone. For the cluster to write one,
// a member of dogear's own joins and leaves the deleted copy between these two calls, and the copy is deleted again.
bool owes_tombstone(const Group& group);
bool begin_tombstone(StepContext& step, Group& group);  // false if there is nothing to do now
void end_tombstone(StepContext& step, Group& group);

// After recovery.
void resume_mirroring(const StepContext& step, Group& group);

}  // namespace dogear::groups
