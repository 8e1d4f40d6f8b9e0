#include "proxy/groups/offsets/offset_rules.h"

#include <algorithm>

#include <absl/container/inlined_vector.h>
#include <fmt/core.h>

#include "proxy/groups/commits/commit_outcomes.h"
#include "proxy/groups/commits/commit_rights.h"
#include "proxy/groups/commits/foreign_commits.h"
#include "proxy/groups/commits/late_commits.h"
#include "proxy/groups/state/audit.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::groups {

using namespace protocol;
using std::chrono::milliseconds;

namespace {

std::optional<Timestamp> expire_time(const OffsetCommitRequest& request, Timestamp now) {
  if (request.retention_ms == -1) return std::nullopt;
  constexpr int64_t longest_ms = int64_t{1} << 60;  // clients send the largest int64 for "for ever"
  return now + milliseconds{std::clamp(request.retention_ms, -longest_ms, longest_ms)};
}

using Entry = CommitEntry<OffsetCommitRequest>;

// `condition` takes the offset that a partition has of that very topic, or null, and the one that is to replace it.
bool any_offset(const Group& group, std::span<const Entry> entries, auto condition) {
  std::span<const Offset> offsets;
  for (const OffsetCommitRequest::Topic* last = nullptr; const auto& [topic, one] : entries) {
    if (std::exchange(last, topic) != topic) offsets = group.offsets.of(topic->name);
    const Offset* now = OffsetTable::find(offsets, one->index);
    if (condition(now != nullptr && now->belongs_to(topic->id) ? now : nullptr, one->offset)) return true;
  }
  return false;
}

size_t new_topics(const Group& group, std::span<const Entry> entries) {
  size_t count = 0;
  for (const OffsetCommitRequest::Topic* last = nullptr; const auto& [topic, one] : entries) {
    if (last != topic && (last == nullptr || last->name != topic->name)) count += group.offsets.of(topic->name).empty();
    last = topic;
  }
  return count;
}

bool follows_reset(const Group& group) {
  return group.was_joined() && !group.history.edits_since(group.history.changed()).empty();
}

// On the wire a reset by Kafka's tools is an ordinary commit without a generation, like those of a consumer that
// assigns partitions itself. Such a consumer seldom shares a group with members, and commits again and again.
std::optional<HistoryEntryBuilder> event_of(const StepContext& step, const Group& group,
                                            const OffsetCommitRequest& request, std::span<const Entry> entries) {
  const bool backwards =
      any_offset(group, entries, [](const Offset* now, int64_t next) { return now != nullptr && next < now->offset; });
  if (request.generation >= 0) {
    return backwards ? std::optional{HistoryEntryBuilder(History::Kind::rewind, step.caller.text())} : std::nullopt;
  }
  const std::optional<Timestamp> emptied = group.membership->emptied();
  const bool is_reset = step.caller.is_tool || (emptied && group.history.changed() <= *emptied) ||
                        (step.caller.is_first_commit && follows_reset(group));
  if (entries.empty() || (!is_reset && !backwards)) return std::nullopt;
  HistoryEntryBuilder event(History::Kind::reset, step.caller.text());
  if (!is_reset) event.head().maybe_consumer = true;
  return event;
}

std::string moves_in(std::span<const Entry> entries) {
  constexpr size_t most_shown = 5;
  std::string text = "by OffsetCommit";
  for (const auto& [topic, one] : entries.first(std::min(entries.size(), most_shown)))
    text += fmt::format(", {}:{} to {}", topic->name, one->index, one->offset);
  return entries.size() > most_shown ? fmt::format("{}, and {} more", text, entries.size() - most_shown) : text;
}

void store(StepContext& step, Group& group, std::span<const Entry> entries, std::optional<Timestamp> expiry) {
  absl::InlinedVector<storage::PartitionOffset, 32> together;
  const OffsetCommitRequest::Topic* topic = nullptr;
  Timestamp commit_time;
  const auto write = [&] {
    if (together.empty()) return;
    group.write(step, storage::OffsetsCommitted{group.id.text, topic->name, topic->id, commit_time, expiry, together});
    together.clear();
  };

  for (const Entry& entry : entries) {
    const OffsetCommitRequest::Partition& one = *entry.partition;
    // Only v1 can give each partition a time of its own.
    const Timestamp time = one.commit_time_ms < 0 ? step.wall_clock : Timestamp{milliseconds{one.commit_time_ms}};
    if (entry.topic != topic || time != commit_time) write();
    topic = entry.topic;
    commit_time = time;
    together.push_back({one.index, one.leader_epoch, one.offset, metadata_in(one)});
    if (!group.transactions.pending.empty()) supersede(step, group, {topic->name, one.index}, Supersede::by_commit);
  }
  write();
}

}  // namespace

void commit(StepContext& step, Group& group, const OffsetCommitRequest& request, Version version,
            OffsetCommitResponse& response) {
  if (!has_undecided(response)) return;
  const bool existed = group.membership.has_value();
  if (const Error error = admit(step, group, request, version, response); error != Error::none) {
    return fail_undecided(response, error);
  }
  const std::optional<Timestamp> expiry = expire_time(request, step.wall_clock);
  using enum BatchSize::Expiry;
  const bool fits = check_sizes(step, group, request, expiry ? of_its_own : by_retention, response);
  auto entries = last_entries(request, response);
  if (!fits || !has_room_for_records(group, new_topics(group, entries))) {
    if (!existed) group.membership.reset();
    return fail_undecided(response, too_large);
  }
  if (group.steering) drop_late_entries(step, group, request, entries);
  if (group.guard_rails.foreign_commits != storage::Policy::off) handle_foreign_entries(step, group, request, entries);
  std::optional<HistoryScope> history_scope;
  if (auto event = event_of(step, group, request, entries)) {
    if (event->head().kind() == History::Kind::reset && event->head().maybe_consumer != true) {
      group.note(step, fmt::format("reset of {} offsets by {}", entries.size(), protocol::quoted(step.caller.text())));
      audit_client(step, group.id, "reset", moves_in(entries));
    } else if (event->head().kind() == History::Kind::reset) {
      audit_client(step, group.id, "reset", moves_in(entries) + "; it may be a consumer that assigns partitions");
    }
    history_scope.emplace(step, group, std::move(*event));
  }
  // A reset, a rewind and a partition's first offset are mirrored at once. Without them, a consumer that fell back on
  // the cluster's copy could skip records.
  const bool urgent = history_scope || any_offset(group, entries, [](const Offset* now, int64_t) { return !now; });
  store(step, group, entries, expiry);
  if (urgent) {
    group.mirror.note_change();
  } else {
    group.mirror.note_progress(group.id, step.now, step.settings.mirror_interval);
  }
  group.mirror.by_member = request.generation >= 0;
}

bool carries_on(const Group& group, const std::string& topic, const Uuid& id,
                std::span<const OffsetCommitRequest::Partition> partitions) {
  const std::span<const Offset> offsets = group.offsets.of(topic);
  return std::ranges::all_of(partitions, [&](const auto& one) {
    const Offset* last = OffsetTable::find(offsets, one.index);
    return last != nullptr && last->topic_id() == id && one.offset >= last->offset &&
           one.leader_epoch >= last->leader_epoch;
  });
}

std::vector<std::string> topics_to_fetch(const Group& group) {
  std::vector<std::string> names;
  for (const auto& [name, offsets] : group.offsets.topics()) names.push_back(name);
  for (const auto& [name, copy] : group.upstream_copy.topics()) {
    if (group.offsets.of(name).empty()) names.push_back(name);
  }
  return names;
}

FetchedOffsets fetch(const Group& group, const TopicQuery& query) {
  const std::span<const Offset> offsets = group.offsets.of(query.name);
  FetchedOffsets result;
  const auto copies =
      group.has_members() ? std::span<const UpstreamCopy::Partition>{} : group.upstream_copy.of(query.name);
  const auto must_wait = [&](int32_t partition) {
    if (!query.require_stable || !is_unstable(group, query.name, partition)) return false;
    result.partitions.push_back({.index = partition, .error = Error::unstable_offset_commit});
    return true;
  };
  const auto give = [&](const Offset& offset) {
    const bool current = query.id != nullptr && offset.belongs_to(*query.id);
    result.metadata_bytes += offset.metadata().size();
    if (result.metadata_bytes > query.max_metadata_bytes) throw Malformed("the reply would be too large");
    if (current && !must_wait(offset.partition)) {
      result.partitions.push_back(
          {offset.partition, offset.offset, offset.leader_epoch, std::string(offset.metadata())});
      if (is_imported(offset, UpstreamCopy::find(copies, offset.partition)))
        result.following.push_back(offset.partition);
    }
    result.withheld |= !current;
    if (!current || offset.offset < 0) result.closed.push_back(offset.partition);
    return current;
  };

  if (query.partitions == nullptr) {
    result.partitions.reserve(offsets.size());
    for (const Offset& offset : offsets) give(offset);
    for (const auto& copy : group.upstream_copy.of(query.name)) {
      if (copy.removed) result.closed.push_back(copy.index);
    }
    return result;
  }
  result.partitions.reserve(query.partitions->size());
  for (const int32_t index : *query.partitions) {
    const Offset* offset = OffsetTable::find(offsets, index);
    if (must_wait(index) || (offset != nullptr && give(*offset))) continue;
    result.partitions.push_back({index});
    const auto* copy = group.upstream_copy.find(query.name, index);
    if (query.id == nullptr || (copy != nullptr && copy->removed)) result.closed.push_back(index);
  }
  return result;
}

}  // namespace dogear::groups
