#include "proxy/groups/ownership/ownership.h"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/groups/transactions/transactions.h"

namespace dogear::groups {

using namespace protocol;
using Phase = Move::Phase;
using LiveAdoption = Move::LiveAdoption;

namespace {

bool moving(const Group& group) { return group.move.phase == Phase::adopting || group.move.phase == Phase::releasing; }

bool wants_adoption(const Group& group, Intent intent, bool may_adopt) {
  if (intent == Intent::claim && may_adopt && !group.ownership.pinned_upstream) return true;
  return (intent == Intent::use || intent == Intent::claim) && group.move.live_adoption != LiveAdoption::unwanted;
}

Destination route_local(StepContext& step, Group& group, Intent intent) {
  group.mirror.members_unheard = false;
  const bool empty = !group.membership || (group.classic() != nullptr && group.membership->empty());
  const bool hand_over = (intent == Intent::convert && empty) || (intent == Intent::create && !group.membership);
  if (!hand_over || group.move.phase != Phase::none) return Destination::local;
  freeze(group);
  if (step.settings.isolated) {
    release(step, group, Pin::yes);
    end_move(step, group);
    return Destination::wait;
  }
  group.move.handover_wanted = true;
  step.effects.wake_mirror = true;
  return Destination::wait;
}

}  // namespace

bool only_relays(const Group& group, Intent intent, bool may_adopt) {
  return !group.local() && !moving(group) && !wants_adoption(group, intent, may_adopt);
}

Destination route(StepContext& step, Group& group, Intent intent, bool may_adopt) {
  note_use(step, group);
  if (moving(group)) return Destination::wait;
  if (group.local()) return route_local(step, group, intent);
  if (wants_adoption(group, intent, may_adopt) && begin_adoption(group)) return Destination::adopt;
  begin_relay(group);
  return Destination::upstream;
}

void begin_relay(Group& group) { ++group.move.relayed_in_flight; }

void end_relay(Group& group) { --group.move.relayed_in_flight; }

void wait_for_move(StepContext& step, Group& group, RequestId request) {
  if (moving(group)) return group.move.waiting.push_back(request);
  step.effects.replies.push_back({request, Moved{}});
}

bool begin_adoption(Group& group) {
  // A relayed request could give the group a member or an offset after the cluster has been asked.
  if (group.local() || group.move.phase != Phase::none || group.move.relayed_in_flight > 0) return false;
  group.move.phase = Phase::adopting;
  return true;
}

void adopt(StepContext& step, Group& group, const UpstreamGroup& upstream) {
  invariant(group.move.phase == Phase::adopting, "an adoption ends after it has begun");
  const bool was_joined = !upstream.consumers && !upstream.classic.protocol_type.empty();
  group.write_ownership(
      step, {.local = true,
             .inherited = upstream.exists,
             .import_unchecked = upstream.exists,
             .adopted = step.wall_clock,
             .expiry_reset_due = was_joined && !upstream.expiry_was_reset ? std::optional{Timestamp{}} : std::nullopt});
  if (upstream.exists) {
    import_members(step, group, upstream);
    group.timeline.begin_with(*group.membership);
  }

  size_t imported = 0;
  for (OffsetFetchResponse::Topic topic : upstream.offsets) {
    for (const auto& one : topic.partitions) {
      if (one.error == Error::unstable_offset_commit) inherit_pending(step, group, {topic.name, one.index}, topic.id);
    }
    std::erase_if(topic.partitions, [](const auto& one) { return one.error != Error::none; });
    group.import(step, topic, Follows::yes);
    imported += topic.partitions.size();
  }
  if (upstream.exists) group.note(step, fmt::format("adopted from the cluster, with {} offsets", imported));

  group.mirror = {.offsets_changed = upstream.exists, .checked = upstream.exists ? Instant{} : step.now};
  group.move.vacated = group.move.last_used = step.now;
  group.move.live_adoption = LiveAdoption::unwanted;
  group.move.relayed_members.clear();
  group.move.upstream_description.reset();
  end_move(step, group);
}

void adopt_unseen(StepContext& step, Group& group) {
  if (!group.ownership.pinned_upstream && begin_adoption(group)) adopt(step, group, {});
}

void forget_if_unused(StepContext& step, Group& group) {
  const bool idle =
      step.now > group.move.last_used + std::chrono::minutes{1} && group.transactions.witnesses_in_flight == 0;
  if (!group.local() || group.membership || has_pending_offsets(group) || !idle) return;
  group.erase_copies(step);
  group.erase_pending(step);
  group.write_ownership(step, {});
}

void end_move(StepContext& step, Group& group) {
  if (group.membership) group.membership->resume(step);
  group.move.phase = Phase::none;
  if (group.consumers() != nullptr) group.consumers()->hold(group.withholds_partitions());
  // Cooperative members have been given empty assignments, for a release that did not happen.
  if (group.classic() != nullptr && group.control.resuming) group.classic()->ask_to_rejoin(step, "the group stays");
  group.move.handover_wanted = false;
  for (const RequestId request : std::exchange(group.move.waiting, {}))
    step.effects.replies.push_back({request, Moved{}});
}

bool begin_release(StepContext& step, Group& group) {
  if (!group.local() || group.move.phase != Phase::none) return false;
  group.move.phase = Phase::draining;
  if (group.membership) group.membership->hold(step, "the group is being released");
  return true;
}

bool ready_to_release(const Group& group) {
  return (!group.membership || group.membership->has_let_go()) && !has_pending_offsets(group) &&
         group.transactions.witnesses_in_flight == 0 && !group.mirror.resetting_expiry;
}

void freeze(Group& group) { group.move.phase = Phase::releasing; }

void release(StepContext& step, Group& group, Pin pin) {
  invariant(group.move.phase == Phase::releasing, "a group is frozen before it is released");
  if (group.classic() != nullptr) group.classic()->dismiss_members(step);
  if (group.consumers() != nullptr) group.move.released = step.now;
  if (group.membership) group.note(step, "released to the cluster");
  const HistoryScope history_scope(step, group, History::Kind::release);
  group.erase_contents(step);
  group.erase_copies(step);
  group.erase_pending(step);
  group.write_ownership(step, {.pinned_upstream = pin == Pin::yes});
  group.mirror = {};
  group.wake_transactions(step);
}

void pin_to_cluster(StepContext& step, Group& group) {
  if (!group.local() && group.move.phase == Phase::none) group.write_ownership(step, {.pinned_upstream = true});
}

void unpin(StepContext& step, Group& group) {
  if (group.ownership.pinned_upstream) group.write_ownership(step, {});
}

}  // namespace dogear::groups
