#include "proxy/groups/ownership.h"

#include <algorithm>

#include <fmt/core.h>

#include "proxy/groups/transactions.h"

namespace dogear::groups {

using namespace protocol;
using Phase = Move::Phase;
using Takeover = Move::Takeover;

namespace {

bool moving(const Group& group) { return group.move.phase == Phase::adopting || group.move.phase == Phase::releasing; }

bool wants_adoption(const Group& group, Intent intent, bool may_adopt) {
  if (intent == Intent::claim && may_adopt && !group.ownership.pinned_upstream) return true;
  return (intent == Intent::use || intent == Intent::claim) && group.move.takeover != Takeover::unwanted;
}

Route route_local(Turn& turn, Group& group, Intent intent) {
  const bool empty = !group.membership || (group.classic() != nullptr && group.membership->empty());
  const bool hand_over = (intent == Intent::convert && empty) || (intent == Intent::create && !group.membership);
  if (!hand_over || group.move.phase != Phase::none) return Route::local;
  freeze(group);
  if (turn.settings.isolated) {
    release(turn, group, Pin::yes);
    end_move(turn, group);
    return Route::wait;
  }
  group.move.handover_wanted = true;
  turn.effects.wake_mirror = true;
  return Route::wait;
}

}  // namespace

bool only_relays(const Group& group, Intent intent, bool may_adopt) {
  return !group.local() && !moving(group) && !wants_adoption(group, intent, may_adopt);
}

Route route(Turn& turn, Group& group, Intent intent, bool may_adopt) {
  group.move.last_used = turn.now;
  if (moving(group)) return Route::wait;
  if (group.local()) return route_local(turn, group, intent);
  if (wants_adoption(group, intent, may_adopt) && begin_adoption(group)) return Route::adopt;
  begin_relay(group);
  return Route::upstream;
}

void begin_relay(Group& group) { ++group.move.relayed; }

void end_relay(Group& group) { --group.move.relayed; }

void wait_for_move(Turn& turn, Group& group, RequestId request) {
  if (moving(group)) return group.move.waiting.push_back(request);
  turn.effects.replies.push_back({request, Moved{}});
}

bool begin_adoption(Group& group) {
  // A relayed request could give the group a member or an offset after the cluster has been asked.
  if (group.local() || group.move.phase != Phase::none || group.move.relayed > 0) return false;
  group.move.phase = Phase::adopting;
  return true;
}

void adopt(Turn& turn, Group& group, const UpstreamGroup& upstream) {
  invariant(group.move.phase == Phase::adopting, "an adoption ends after it has begun");
  const bool was_joined = !upstream.consumers && !upstream.classic.protocol_type.empty();
  group.write_ownership(turn,
                        {.local = true,
                         .inherited = upstream.exists,
                         .import_unchecked = upstream.exists,
                         .adopted = turn.wall_clock,
                         .needs_cure_at = was_joined && !upstream.cured ? std::optional{Timestamp{}} : std::nullopt});
  if (upstream.exists) import_members(turn, group, upstream);
  if (upstream.exists) group.timeline.begin_with(*group.membership);

  size_t imported = 0;
  for (OffsetFetchResponse::Topic topic : upstream.offsets) {
    for (const auto& one : topic.partitions) {
      if (one.error == Error::unstable_offset_commit) inherit_pending(turn, group, {topic.name, one.index}, topic.id);
    }
    std::erase_if(topic.partitions, [](const auto& one) { return one.error != Error::none; });
    group.import(turn, topic);
    Group::Copy copy;
    for (const Offset& offset : group.offsets.of(topic.name)) {
      if (offset.offset >= 0) copy.push_back({.index = offset.partition, .seen = offset.offset});
    }
    group.write_copy(turn, topic.name, std::move(copy));
    imported += topic.partitions.size();
  }
  if (upstream.exists) group.note(turn, fmt::format("adopted from the cluster, with {} offsets", imported));

  group.mirror = {.offsets_changed = upstream.exists, .checked = upstream.exists ? Instant{} : turn.now};
  group.move.vacated = group.move.last_used = turn.now;
  group.move.takeover = Takeover::unwanted;
  group.move.visitors.clear();
  group.move.sighting.reset();
  end_move(turn, group);
}

void adopt_unseen(Turn& turn, Group& group) {
  if (!group.ownership.pinned_upstream && begin_adoption(group)) adopt(turn, group, {});
}

void forget_if_unused(Turn& turn, Group& group) {
  const bool idle = turn.now > group.move.last_used + std::chrono::minutes{1} && group.move.witnesses == 0;
  if (!group.local() || group.membership || has_candidates(group) || !idle) return;
  group.erase_copies(turn);
  group.erase_pending(turn);
  group.write_ownership(turn, {});
}

void end_move(Turn& turn, Group& group) {
  if (group.membership) group.membership->resume(turn);
  group.move.phase = Phase::none;
  if (group.consumers() != nullptr) group.consumers()->hold(group.withholds_partitions());
  group.move.handover_wanted = false;
  for (const RequestId request : std::exchange(group.move.waiting, {}))
    turn.effects.replies.push_back({request, Moved{}});
}

bool drain(Turn& turn, Group& group) {
  if (!group.local() || group.move.phase != Phase::none) return false;
  group.move.phase = Phase::draining;
  if (group.membership) group.membership->hold(turn, "the group is being released");
  return true;
}

bool drained(const Group& group) {
  return (!group.membership || group.membership->has_let_go()) && !has_candidates(group) && group.move.witnesses == 0;
}

void freeze(Group& group) { group.move.phase = Phase::releasing; }

void release(Turn& turn, Group& group, Pin pin) {
  invariant(group.move.phase == Phase::releasing, "a group is frozen before it is released");
  if (group.classic() != nullptr) group.classic()->dismiss_members(turn);
  if (group.consumers() != nullptr) group.move.released = turn.now;
  if (group.membership) group.note(turn, "released to the cluster");
  const Recording recording(turn, group, History::Kind::release);
  group.erase_contents(turn);
  group.erase_copies(turn);
  group.erase_pending(turn);
  group.write_ownership(turn, {.pinned_upstream = pin == Pin::yes});
  group.mirror = {};
  group.open_gate(turn);
}

}  // namespace dogear::groups
