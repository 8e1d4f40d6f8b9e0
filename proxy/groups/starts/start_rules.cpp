#include "proxy/groups/starts/start_rules.h"

#include <fmt/core.h>

#include "proxy/groups/commits/commit_outcomes.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::groups {

using storage::Policy;
using storage::TopicStartRecord;

namespace {

bool has_offset(const Group& group, const std::string& topic, const Uuid& id, int32_t partition) {
  const Offset* offset = OffsetTable::find(group.offsets.of(topic), partition);
  return offset != nullptr && offset->belongs_to(id) && offset->offset >= 0;
}

// Without a record, the offsets tell how large the topic was. All of a topic that has been made anew is new.
TopicStartRecord start_record_of(const Group& group, const TopicSize& topic) {
  if (const auto found = group.starts.find(topic.name); found != group.starts.end())
    return found->second.id == topic.id ? found->second : TopicStartRecord{topic.id};
  int32_t with_offsets = 0;
  for (const Offset& one : group.offsets.of(topic.name)) {
    if (one.belongs_to(topic.id)) with_offsets = one.partition + 1;
  }
  return {topic.id, with_offsets > 0 ? with_offsets : topic.partitions};
}

void store_start(StepContext& step, Group& group, const std::string& topic, const TopicStartRecord& record) {
  const bool fits =
      group.starts.contains(topic) || (group.starts.size() + 1) * group.id.text.size() <= max_repeated_id_bytes;
  if (fits && step.record_level >= storage::steering_level) group.write_start(step, topic, record);
}

// A group that has been told where to start wants all that comes after.
std::optional<int64_t> start_by_policy(const GuardRails& rails, const LogPlaces& log, bool is_new) {
  if (is_new) return rails.fixes_starts() ? std::optional{log.start} : std::nullopt;
  if (rails.start == Policy::off) return std::nullopt;
  return rails.start == Policy::earliest ? log.start : rails.start == Policy::latest ? log.end : log.at_time;
}

void store_first_offsets(StepContext& step, Group& group, const TopicSize& topic,
                         std::span<const storage::PartitionOffset> offsets) {
  std::optional<HistoryScope> history_scope;
  if (step.record_level >= storage::steering_level) history_scope.emplace(step, group, History::Kind::start);
  group.write(step, storage::OffsetsCommitted{group.id.text, topic.name, topic.id, step.wall_clock, {}, offsets});
  group.mirror.note_change();
  step.effects.wake_mirror = true;
  group.note(step, fmt::format("its policy has set where it starts in {} partitions of topic {}", offsets.size(),
                               protocol::quoted(topic.name)));
}

}  // namespace

bool may_start_on(const StepContext& step, const Group& group, const std::string& topic) {
  if (!group.takes_changes()) return false;
  if (group.has_members()) return group.membership->is_subscribed_to(topic);
  return group.guard_rails.fixes_starts() && !step.caller.is_tool &&
         (!group.was_joined() || group.offsets.empty() || !group.offsets.of(topic).empty());
}

void note_first_offsets(StepContext& step, Group& group, const TopicSize& topic) {
  if (group.starts.contains(topic.name) || start_record_of(group, topic).partitions >= topic.partitions) return;
  store_start(step, group, topic.name, {topic.id, topic.partitions});
}

std::vector<int32_t> unstarted_partitions(StepContext& step, Group& group, const TopicSize& topic) {
  const TopicStartRecord record = start_record_of(group, topic);
  if (group.membership) store_start(step, group, topic.name, record);
  std::vector<int32_t> unstarted;
  for (int32_t index = group.guard_rails.start != Policy::off ? 0 : record.partitions; index < topic.partitions;
       ++index) {
    if (!has_offset(group, topic.name, topic.id, index)) unstarted.push_back(index);
  }
  return unstarted;
}

std::vector<Skipped> start_partitions(StepContext& step, Group& group, const TopicSize& topic,
                                      const std::map<int32_t, LogPlaces>& logs, bool complete) {
  if (!group.takes_changes()) return {};
  TopicStartRecord record = start_record_of(group, topic);
  std::vector<storage::PartitionOffset> offsets;
  std::vector<Skipped> would_skip;
  for (const auto& [index, log] : logs) {
    if (has_offset(group, topic.name, topic.id, index)) continue;
    if (is_unstable(group, topic.name, index)) {
      complete = false;
    } else if (const auto offset = start_by_policy(group.guard_rails, log, index >= record.partitions)) {
      offsets.push_back({.partition = index, .offset = *offset});
    } else if (index >= record.partitions && log.end > log.start) {
      would_skip.push_back({index, log.start, log.end});
    }
  }
  if (!offsets.empty() && has_room_for_records(group, group.offsets.of(topic.name).empty() ? 1 : 0))
    store_first_offsets(step, group, topic, offsets);
  if (complete) record.partitions = std::max(record.partitions, topic.partitions);
  if (group.membership) store_start(step, group, topic.name, record);
  return would_skip;
}

void note_chosen_starts(StepContext& step, Group& group, const std::string& topic,
                        const std::vector<ChosenStart>& chosen) {
  using enum ChosenStart::Place;
  const auto found = group.starts.find(topic);
  if (found == group.starts.end() || !group.takes_changes()) return;
  TopicStartRecord record = found->second;
  std::set<int32_t> from_beginning(record.from_beginning.begin(), record.from_beginning.end());
  const size_t skipped_before = record.skipped.size();
  for (const ChosenStart& one : chosen) {
    if (one.place == earliest) from_beginning.insert(one.partition);
    if (one.place == latest) from_beginning.erase(one.partition);
    if (!one.would_skip || one.place == earliest) continue;
    // A commit among those records shows that the consumer is reading them.
    const Offset* offset = OffsetTable::find(group.offsets.of(topic), one.partition);
    if (offset != nullptr && offset->offset < one.would_skip->end) continue;
    record.skipped.push_back(
        {one.partition, one.would_skip->start, one.would_skip->end, one.place == latest, step.wall_clock});
  }
  if (record.skipped.size() > skipped_before) {
    group.note(step, fmt::format("{} new partitions of topic {} had records before its consumers started on them",
                                 record.skipped.size() - skipped_before, protocol::quoted(topic)));
  }
  std::erase_if(from_beginning, [&](int32_t index) { return has_offset(group, topic, record.id, index); });
  record.from_beginning.assign(from_beginning.begin(), from_beginning.end());
  store_start(step, group, topic, record);
}

void tidy_starts(StepContext& step, Group& group) {
  for (auto next = group.starts.begin(); next != group.starts.end();) {
    const std::string topic = next->first;
    TopicStartRecord record = (next++)->second;
    std::erase_if(record.skipped, [&](const Skipped& one) { return one.time + skipped_memory < step.wall_clock; });
    const bool is_read =
        !group.offsets.of(topic).empty() || (group.membership && group.membership->is_subscribed_to(topic));
    group.write_start(step, topic, is_read ? record : TopicStartRecord{});
  }
}

}  // namespace dogear::groups
