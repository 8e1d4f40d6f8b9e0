#include "proxy/groups/operating/resets.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/operating/control.h"
#include "proxy/groups/ownership.h"
#include "proxy/groups/removal.h"
#include "proxy/groups/transactions.h"

namespace dogear::groups {
namespace {

int64_t add_saturating(int64_t offset, int64_t shift) {
  return shift > std::numeric_limits<int64_t>::max() - offset ? std::numeric_limits<int64_t>::max() : offset + shift;
}

void keep_in_bounds(PlannedChange& change) {
  Wish& wish = change.wish;
  if (!wish.bounds || !change.wanted) return;
  const int64_t asked = *change.wanted;
  change.wanted = std::max(std::min(asked, wish.bounds->end), wish.bounds->start);
  if (change.wanted == asked) return;
  wish.note = fmt::format("{} is {} of the log", asked, asked > *change.wanted ? "past the end" : "before the start");
  wish.leader_epoch = -1;
}

}  // namespace

std::expected<std::vector<PlannedChange>, std::string> plan_changes(const OffsetTable& offsets,
                                                                    std::vector<Wish> wishes) {
  const auto place = [](const Wish& one) { return std::tie(one.topic, one.partition); };
  if (!std::ranges::is_sorted(wishes, {}, place)) std::ranges::sort(wishes, {}, place);
  std::vector<PlannedChange> changes;
  changes.reserve(wishes.size());
  for (Wish& wish : wishes) {
    const Offset* now = OffsetTable::find(offsets.of(wish.topic), wish.partition);
    if (now != nullptr && (!now->belongs_to(wish.topic_id) || now->offset < 0)) now = nullptr;
    if (wish.kind == Wish::Kind::shift && now == nullptr) {
      return std::unexpected(
          fmt::format("partition {} of topic {} has no offset to shift", wish.partition, protocol::quoted(wish.topic)));
    }
    PlannedChange& change = changes.emplace_back(std::move(wish));
    if (now != nullptr) change.current = now->offset;
    switch (change.wish.kind) {
      case Wish::Kind::set:
        change.wanted = change.wish.value;
        break;
      case Wish::Kind::shift:
        change.wanted = add_saturating(now->offset, change.wish.value);
        break;
      case Wish::Kind::keep:
        change.wanted = change.current.value_or(change.wish.bounds->end);
        continue;
      case Wish::Kind::remove:
        break;
    }
    keep_in_bounds(change);
  }
  return changes;
}

size_t edit_size(const GroupId& group, const OffsetTable& offsets, const std::vector<PlannedChange>& changes) {
  constexpr size_t numbers = 64;           // of one offset or record, at most
  constexpr size_t records_per_topic = 3;  // what is written, what is removed, and what the cluster has a copy of
  size_t size = 0;
  for (std::string_view topic; const PlannedChange& change : changes) {
    const Wish& wish = change.wish;
    if (std::exchange(topic, wish.topic) != wish.topic)
      size += records_per_topic * (group.text.size() + topic.size() + numbers);
    // The history keeps the metadata that is replaced.
    const Offset* now = OffsetTable::find(offsets.of(topic), wish.partition);
    size += numbers + wish.metadata.size() + (now != nullptr ? now->metadata().size() : 0);
  }
  return size;
}

void apply_changes(Turn& turn, Group& group, Event event, const std::vector<PlannedChange>& changes) {
  const std::string_view kind = name_of(event.head().kind());
  fence_members(turn, group, fmt::format("an operator's live {}", kind));
  const Recording recording(turn, group, std::move(event));
  for (auto change = changes.begin(); change != changes.end();) {
    const Wish& first = change->wish;
    std::vector<storage::PartitionOffset> written;
    std::vector<int32_t> removed;
    for (; change != changes.end() && change->wish.topic == first.topic; ++change) {
      const Wish& wish = change->wish;
      change->wanted ? written.push_back({wish.partition, wish.leader_epoch, *change->wanted, wish.metadata})
                     : removed.push_back(wish.partition);
      supersede(turn, group, {wish.topic, wish.partition}, Supersede::by_commit);
    }
    if (!written.empty())
      group.write(turn,
                  storage::OffsetsCommitted{group.id.text, first.topic, first.topic_id, turn.wall_clock, {}, written});
    remove_offsets(turn, group, first.topic, removed);
  }
  group.mirror.offsets_changed = turn.effects.wake_mirror = true;
  group.move.last_used = turn.now;
  group.note(turn, fmt::format("{} of {} offsets by {}", kind, changes.size(), protocol::quoted(turn.caller.text())));
}

std::vector<Wish> wishes_to_undo(const History::Record& event) {
  std::vector<Wish> wishes;
  std::set<TopicPartition> seen;  // of two changes in one request, the first knows what was there
  for (const auto& topic : event.topics) {
    const auto positions = topic.positions();
    for (size_t i = 0; i < std::min(positions.size(), topic.before.size()); ++i) {
      const auto& before = topic.before[i];
      if (!seen.emplace(topic.name, positions[i].partition).second) continue;
      wishes.push_back({topic.name, topic.id, positions[i].partition,
                        before.offset < 0 ? Wish::Kind::remove : Wish::Kind::set, before.offset, before.leader_epoch,
                        before.metadata});
    }
  }
  return wishes;
}

void take_back_import(Turn& turn, Group& group, int64_t batch) {
  const std::optional<int64_t> last = group.history.undoable();
  if (!last || group.history.entries().at(*last).head.batch != batch || !takes_changes(group)) return;
  const auto changes = plan_changes(group.offsets, wishes_to_undo(group.history.entries().at(*last).read()));
  turn.caller = {.host = "dogear, as the import did not finish"};
  Event event(History::Kind::undo, turn.caller.text());
  event.head().undoes = *last;
  apply_changes(turn, group, std::move(event), *changes);
}

}  // namespace dogear::groups
