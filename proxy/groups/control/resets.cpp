#include "proxy/groups/control/resets.h"

#include <algorithm>
#include <deque>
#include <set>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/commits/late_commits.h"
#include "proxy/groups/membership/pause_and_fence.h"
#include "proxy/groups/offsets/removal.h"
#include "proxy/groups/steering/orders.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::groups {
namespace {

int64_t add_saturating(int64_t offset, int64_t shift) {
  return shift > std::numeric_limits<int64_t>::max() - offset ? std::numeric_limits<int64_t>::max() : offset + shift;
}

void keep_in_bounds(PlannedChange& change) {
  OffsetChange& request = change.request;
  if (!request.bounds || !change.wanted) return;
  const int64_t asked = *change.wanted;
  change.wanted = std::max(std::min(asked, request.bounds->end), request.bounds->start);
  if (change.wanted == asked) return;
  request.note =
      fmt::format("{} is {} of the log", asked, asked > *change.wanted ? "past the end" : "before the start");
  request.leader_epoch = -1;
  request.is_outside_log = true;
}

// A consumer may have read on since its commit, so it must start again even from an offset that stays as it is. But not
// if the point was to put things back as they were, or if there is nothing further to read.
bool moves_consumer(History::Kind kind, const PlannedChange& change) {
  if (change.wanted != change.current) return kind != History::Kind::removal;
  const OffsetChange& request = change.request;
  return (kind == History::Kind::reset || kind == History::Kind::import) && request.kind == OffsetChange::Kind::set &&
         (!request.bounds || change.wanted < request.bounds->end);
}

PartitionSet partitions_to_seek(History::Kind kind, const std::vector<PlannedChange>& changes) {
  std::vector<protocol::NamedPartitions> topics;
  for (const PlannedChange& change : changes) {
    if (!moves_consumer(kind, change)) continue;
    if (topics.empty() || topics.back().name != change.request.topic) topics.push_back({change.request.topic});
    topics.back().partitions.push_back(change.request.partition);
  }
  return PartitionSet(std::move(topics));
}

// Commits below this offset are late. A seek that does not move forward keeps the floor of a recent one that did, since
// the commits from before that one may still arrive.
int64_t floor_after(const StepContext& step, const SteeringState& state, const PlannedChange& change) {
  if (change.wanted > change.current) return *change.wanted;
  const auto* earlier = state.find_seek(change.request.topic, change.request.partition, step.wall_clock);
  return earlier != nullptr ? std::min(earlier->floor, change.wanted.value_or(-1)) : -1;
}

void expect_late_commits(StepContext& step, Group& group, History::Kind kind,
                         const std::vector<PlannedChange>& changes) {
  std::map<std::string, std::vector<SteeringState::Seek>> seeks;
  for (const PlannedChange& change : changes) {
    if (!moves_consumer(kind, change)) continue;
    seeks[change.request.topic].push_back(
        {change.request.partition, floor_after(step, group.steer(), change), step.wall_clock + late_commit_time});
  }
  for (const auto& [topic, some] : seeks) group.steer().add_seeks(step, topic, some);
}

void move_members(StepContext& step, Group& group, History::Kind kind, const std::vector<PlannedChange>& changes,
                  StuckOwners stuck) {
  if (!obstacle_to_orders(step, group).empty())
    return remove_and_fence_all(step, group, fmt::format("an operator's live {}", name_of(kind)));
  const PartitionSet partitions = partitions_to_seek(kind, changes);
  if (partitions.empty()) return;
  take_back(step, group, partitions,
            stuck == StuckOwners::evict ? RevokeTimeout::a_few_seconds : RevokeTimeout::rebalance_timeout);
  note_change(step, group, fmt::format("a live {} of {} by {}", name_of(kind), partitions.text(), operator_in(step)));
}

}  // namespace

std::expected<std::vector<PlannedChange>, std::string> plan_changes(const OffsetTable& offsets,
                                                                    std::vector<OffsetChange> requested) {
  const auto place = [](const OffsetChange& one) { return std::tie(one.topic, one.partition); };
  if (!std::ranges::is_sorted(requested, {}, place)) std::ranges::sort(requested, {}, place);
  std::vector<PlannedChange> changes;
  changes.reserve(requested.size());
  for (OffsetChange& request : requested) {
    const Offset* now = OffsetTable::find(offsets.of(request.topic), request.partition);
    if (now != nullptr && (!now->belongs_to(request.topic_id) || now->offset < 0)) now = nullptr;
    if (request.kind == OffsetChange::Kind::shift && now == nullptr) {
      return std::unexpected(fmt::format("partition {} of topic {} has no offset to shift", request.partition,
                                         protocol::quoted(request.topic)));
    }
    PlannedChange& change = changes.emplace_back(std::move(request));
    if (now != nullptr) change.current = now->offset;
    switch (change.request.kind) {
      case OffsetChange::Kind::set:
        change.wanted = change.request.value;
        break;
      case OffsetChange::Kind::shift:
        change.wanted = add_saturating(now->offset, change.request.value);
        break;
      case OffsetChange::Kind::keep:
        change.wanted = change.current.value_or(change.request.bounds->end);
        continue;
      case OffsetChange::Kind::remove:
        break;
    }
    keep_in_bounds(change);
  }
  return changes;
}

size_t edit_size(const GroupId& group, const OffsetTable& offsets, const std::vector<PlannedChange>& changes) {
  constexpr size_t numbers = 64;           // of one offset or record, at most
  constexpr size_t records_per_topic = 4;  // what is written, removed, sought, and copied to the cluster
  size_t size = 0;
  for (std::string_view topic; const PlannedChange& change : changes) {
    const OffsetChange& request = change.request;
    if (std::exchange(topic, request.topic) != request.topic)
      size += records_per_topic * (group.text.size() + topic.size() + numbers);
    // The history keeps the metadata that is replaced.
    const Offset* now = OffsetTable::find(offsets.of(topic), request.partition);
    size += numbers + request.metadata.size() + (now != nullptr ? now->metadata().size() : 0);
  }
  return size;
}

Disturbance disturbance_of(const StepContext& step, const Group& group, History::Kind kind,
                           const std::vector<PlannedChange>& changes) {
  if (!group.has_members() || kind == History::Kind::removal) return {};
  if (const std::string_view obstacle = obstacle_to_orders(step, group); !obstacle.empty())
    return {std::string(obstacle)};
  return {"", owners_of(group, partitions_to_seek(kind, changes))};
}

void apply_changes(StepContext& step, Group& group, HistoryEntryBuilder event,
                   const std::vector<PlannedChange>& changes, std::optional<StuckOwners> live) {
  const std::string_view kind = name_of(event.head().kind());
  if ((group.has_members() || (live && group.was_joined())) && step.record_level >= storage::steering_level)
    expect_late_commits(step, group, event.head().kind(), changes);
  if (group.has_members() && event.head().kind() != History::Kind::removal)
    move_members(step, group, event.head().kind(), changes, live.value_or(StuckOwners::wait));
  const bool has_metadata = event.head().kind() == History::Kind::import || event.head().kind() == History::Kind::undo;
  const HistoryScope history_scope(step, group, std::move(event));
  for (auto change = changes.begin(); change != changes.end();) {
    const OffsetChange& first = change->request;
    std::vector<storage::PartitionOffset> written;
    std::vector<int32_t> removed;
    std::deque<std::string> kept_metadata;
    for (; change != changes.end() && change->request.topic == first.topic; ++change) {
      const OffsetChange& request = change->request;
      if (change->wanted) {
        written.push_back({request.partition, request.leader_epoch, *change->wanted, request.metadata});
      } else {
        removed.push_back(request.partition);
      }
      // An offset that stays keeps its metadata, as no undo would bring that back.
      if (change->wanted && change->wanted == change->current && !has_metadata) {
        written.back().metadata = kept_metadata.emplace_back(
            OffsetTable::find(group.offsets.of(request.topic), request.partition)->metadata());
      }
      supersede(step, group, {request.topic, request.partition}, Supersede::by_commit);
    }
    if (!written.empty())
      group.write(step,
                  storage::OffsetsCommitted{group.id.text, first.topic, first.topic_id, step.wall_clock, {}, written});
    remove_offsets(step, group, first.topic, removed);
  }
  group.mirror.note_change();
  step.effects.wake_mirror = true;
  group.move.last_used = step.now;
  group.note(step, fmt::format("{} of {} offsets by {}", kind, changes.size(), protocol::quoted(step.caller.text())));
}

std::vector<OffsetChange> changes_to_undo(const History::Record& event) {
  std::vector<OffsetChange> requested;
  std::set<TopicPartition> seen;  // of two changes in one request, the first knows what was there
  for (const auto& topic : event.topics) {
    const auto positions = topic.positions();
    for (size_t i = 0; i < std::min(positions.size(), topic.before.size()); ++i) {
      const auto& before = topic.before[i];
      if (!seen.emplace(topic.name, positions[i].partition).second) continue;
      requested.push_back({topic.name, topic.id, positions[i].partition,
                           is_mirrored(before.offset) ? OffsetChange::Kind::set : OffsetChange::Kind::remove,
                           before.offset, before.leader_epoch, before.metadata});
    }
  }
  return requested;
}

bool take_back_import(StepContext& step, Group& group, int64_t batch) {
  const History::Entries& entries = group.history.entries();
  const auto import = std::ranges::find(entries, batch, [](const auto& one) { return one.second.head.batch; });
  if (import == entries.end() || import->second.head.kind() == History::Kind::unchanged || !group.local()) return true;
  std::vector<OffsetChange> changes = changes_to_undo(import->second.read());
  // What an operator or a merge has changed since stays.
  std::set<TopicPartition> changed;
  for (auto later = std::next(import); later != entries.end(); ++later) {
    const History::Record::Head& head = later->second.head;
    if (head.undoes == import->first || head.kind() == History::Kind::release) return true;
    if (head.kind() == History::Kind::sample || head.kind() == History::Kind::rewind || is_remark(head.kind()))
      continue;
    for (const OffsetChange& one : changes_to_undo(later->second.read())) changed.emplace(one.topic, one.partition);
  }
  if (!group.takes_changes()) return false;
  std::erase_if(changes, [&](const OffsetChange& one) { return changed.contains({one.topic, one.partition}); });
  step.caller = {.host = "dogear, as the import did not finish"};
  HistoryEntryBuilder event(History::Kind::undo, step.caller.text());
  event.head().undoes = import->first;
  apply_changes(step, group, std::move(event), *plan_changes(group.offsets, std::move(changes)));
  return true;
}

}  // namespace dogear::groups
