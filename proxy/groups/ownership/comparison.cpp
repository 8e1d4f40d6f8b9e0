#include "proxy/groups/ownership/comparison.h"

#include "proxy/groups/mirror/mirror_rules.h"
#include "proxy/groups/ownership/ownership.h"

namespace dogear::groups {
namespace {

// Longer than the usual time between heartbeats.
constexpr std::chrono::seconds silence{6};

bool is_first_to_arrive(const StepContext& step, const Group& group, Arrival arrival) {
  // A member that was killed, or a static one, stays in the group for its session timeout.
  if (arrival == Arrival::join)
    return !group.has_members() || group.mirror.members_unheard || step.now > group.move.last_used + silence;
  // Monitors fetch too, so this must not end the conflict of a group whose consumers will join.
  if (group.was_joined() || group.ownership.had_upstream_members) return false;
  return arrival == Arrival::first_fetch || (arrival == Arrival::fetch && !group.ownership.conflict.empty());
}

// Nothing can be written to a group that has members, and they go by what the cluster has.
void hand_back(StepContext& step, Group& group, const Offsets& upstream) {
  step.caller = {.host = "the cluster, where the group has members"};
  group.note(step, group.has_pause() ? "it has members on the cluster, so it is handed back, which ends its pause"
                                     : "it has members on the cluster, so it is handed back");
  group.erase_copies(step);
  note_seen(step, group, upstream);
  record_unwritten(step, group);
  freeze(group);
  release(step, group, Pin::no);
  end_move(step, group);
}

}  // namespace

void expect_comparison(StepContext& step, Group& group) {
  if (!group.local() || step.settings.isolated) return;
  group.mirror.uncompared = step.effects.wake_mirror = true;
  group.mirror.members_unheard = group.has_members();
}

Comparison comparison_for(const StepContext& step, const Group& group, Arrival arrival) {
  if (group.mirror.uncompared) return Comparison::required;
  if (arrival == Arrival::none || !group.local() || step.settings.isolated) return Comparison::needless;
  if (group.move.phase != Move::Phase::none || !is_first_to_arrive(step, group, arrival)) return Comparison::needless;
  return group.ownership.had_upstream_members ? Comparison::required : Comparison::useful;
}

bool compare(StepContext& step, Group& group, const UpstreamState& upstream, Arrival arrival) {
  if (comparison_for(step, group, arrival) == Comparison::needless) return true;
  if (upstream.stamp != stamp_of(group) || group.mirror.writing || group.mirror.resetting_expiry) return false;
  const bool starting = group.mirror.uncompared;
  const bool arriving = is_first_to_arrive(step, group, arrival);
  const bool in_conflict = !group.ownership.conflict.empty();
  group.mirror.uncompared &= upstream.partial;

  if (upstream.has_members && step.wall_clock >= group.ownership.own_member_until) {
    // A conflict from before the start is still the operator's to end, as long as both sides may be running.
    const bool runs_only_there = (starting && !in_conflict) || (arriving && arrival == Arrival::join);
    if (runs_only_there && group.move.phase == Move::Phase::none && group.transactions.witnesses_in_flight == 0) {
      hand_back(step, group, upstream.copy.offsets);
    } else {
      note_upstream_members(step, group, step.now);
    }
    return true;
  }
  const bool went_on_while_away = starting && (!in_conflict || has_moved_since_conflict(group, upstream.copy.offsets));
  const bool was_bypassed =
      arriving && (group.ownership.had_upstream_members || shows_consumers_commits(step, group, upstream.copy));
  if (went_on_while_away || was_bypassed) {
    take_progress(step, group, upstream.copy);
    group.move.vacated = step.now;
  } else {
    check_offsets(step, group, upstream.copy);
  }
  group.upstream_copy.pack();
  return true;
}

}  // namespace dogear::groups
