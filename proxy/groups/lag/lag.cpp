#include "proxy/groups/lag/lag.h"

#include <algorithm>

#include "proxy/groups/common/embedded.h"
#include "proxy/groups/lag/warnings.h"
#include "proxy/groups/lag/windows.h"
#include "proxy/groups/offsets/removal.h"

namespace dogear::groups {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

namespace {

constexpr size_t max_points = 360;       // of a group's series
constexpr int64_t last_markers = 2;      // a gap this small at the end of an emptied log is taken for markers
constexpr auto first_commit_time = 10s;  // twice clients' default interval

void add_rows(const std::vector<protocol::NamedPartitions>& topics, GroupLag& lag) {
  for (const auto& assigned : topics) {
    auto topic = std::ranges::lower_bound(lag.topics, assigned.name, {}, &GroupLag::Topic::name);
    if (topic == lag.topics.end() || topic->name != assigned.name) topic = lag.topics.insert(topic, {assigned.name});
    const auto committed = static_cast<ptrdiff_t>(topic->partitions.size());
    for (const int32_t index : assigned.partitions) {
      const auto first = topic->partitions.begin();
      if (!std::ranges::binary_search(first, first + committed, index, {}, &PartitionLag::partition))
        topic->partitions.emplace_back().partition = index;
    }
    if (std::ssize(topic->partitions) > committed) std::ranges::sort(topic->partitions, {}, &PartitionLag::partition);
  }
}

// A partition that is paused, or in an empty seat, may have neither offset nor owner, and needs its row all the same.
void add_steered_rows(const SteeringState& steering, GroupLag& lag) {
  for (const auto& [deadline, key] : steering.seats_that_are(Seat::State::empty))
    add_rows(assigned_or_empty(steering.find_seat(key)->assignment).named(), lag);
  add_rows(steering.orders().paused, lag);
  for (GroupLag::Topic& topic : lag.topics) {
    for (PartitionLag& one : topic.partitions) {
      one.paused = steering.is_paused(topic.name, one.partition);
      lag.paused_partitions += one.paused ? 1 : 0;
    }
  }
}

void mark_from_beginning(const Group& group, GroupLag::Topic& topic) {
  const auto start = group.starts.find(topic.name);
  if (start == group.starts.end() || start->second.from_beginning.empty()) return;
  for (PartitionLag& one : topic.partitions)
    one.reads_from_beginning = std::ranges::binary_search(start->second.from_beginning, one.partition);
}

const PartitionLog* find_log(const TopicLog* topic, int32_t partition, const LagJudge::Times& times) {
  if (topic == nullptr || partition < 0 || partition >= std::ssize(topic->partitions)) return nullptr;
  const PartitionLog& log = topic->partitions[partition];
  return log.seen() >= times.fresh_since ? &log : nullptr;
}

// Null too if the offsets are those of an earlier topic of the name.
const TopicLog* find_topic(const TopicLogs& logs, const GroupLag::Topic& topic) {
  const auto found = logs.find(topic.name);
  return found != logs.end() && (topic.id.empty() || topic.id == found->second.id) ? &found->second : nullptr;
}

// The cluster does not say when its own groups committed, so there a commit is a change of the offset.
std::vector<SeenCommit> with_new_commits(Commits windows, const GroupLag::Topic& topic, const TopicLog* topic_log,
                                         const LagJudge::Times& times) {
  std::vector<SeenCommit> added;
  for (const PartitionLag& one : topic.partitions) {
    const PartitionLog* log = find_log(topic_log, one.partition, times);
    if (log == nullptr || !one.offset || one.is_edited || (one.commit_time && *one.commit_time < times.fresh_since))
      continue;
    const Commits window = window_of(windows, one.partition);
    const bool is_new = window.empty() || window.back().offset != *one.offset ||
                        (one.commit_time && *one.commit_time != window.back().time);
    if (!is_new) continue;
    const int64_t lag = std::max<int64_t>(log->end() - log->next_readable(*one.offset), 0);
    added.push_back({*one.offset, lag, one.commit_time.value_or(times.now), one.partition});
  }
  std::vector<SeenCommit> all(windows.size() + added.size());
  std::ranges::merge(windows, added, all.begin(), {}, &SeenCommit::partition, &SeenCommit::partition);
  return all;
}

// Since when the offset has been as it is, as far as that has been seen.
Timestamp unmoved_since(const PartitionLag& partition, Commits window, Timestamp now) {
  Timestamp since = partition.commit_time.value_or(now);
  for (; !window.empty() && window.back().offset == partition.offset; window = window.first(window.size() - 1))
    since = std::min(since, window.back().time);
  return since;
}

// A busy consumer's offset is past the end that was read a moment before it committed.
bool is_past_end(const PartitionLag& partition, Commits window, const PartitionLog& log) {
  const auto was_past = [&](const SeenCommit& one) { return one.offset > log.end() && one.time < log.seen(); };
  return partition.offset > log.end() &&
         (partition.unmoved_since < log.seen() || std::ranges::any_of(window, was_past));
}

// Finds the first unread record and its age. False if there is none; markers and aborted records do not count.
bool find_unread(PartitionLag& partition, int64_t position, int64_t oldest_stand_in, const PartitionLog& log,
                 Timestamp now) {
  const int64_t first = log.next_readable(position);
  // Once retention has emptied the log, nobody can look at what a consumer that was caught up stopped short of.
  const bool were_markers = log.start() == log.end() && log.end() - first <= last_markers && log.readable_asked(first);
  if (first >= log.end() || were_markers) {
    partition.age = partition.catch_up = 0ms;
    return false;
  }
  partition.first_unread = first;
  if (const auto time = log.time_of(first, oldest_stand_in)) partition.age = std::max(now - *time, 0ms);
  return true;
}

void judge_partition(PartitionLag& partition, const GroupLag& group, Commits window, const PartitionLog& log,
                     const LagJudge::Times& times) {
  const int64_t offset = *partition.offset;
  partition.lag = std::max<int64_t>(log.end() - offset, 0);
  partition.unmoved_since = unmoved_since(partition, window, times.now);
  partition.is_end_old = offset > log.end() && !is_past_end(partition, window, log);
  if (partition.is_end_old) partition.end = offset;

  const SeenCommit only{offset, *partition.lag, partition.commit_time.value_or(times.now), partition.partition};
  if (window.empty()) window = Commits(&only, 1);
  // Finding a record's time takes a round or two, so for a moving consumer a record near its last few commits stands
  // in. Any earlier record was dated for another group.
  const int64_t oldest_stand_in =
      partition.is_edited ? offset : window[window.size() - std::min<size_t>(window.size(), 4)].offset;
  if (!find_unread(partition, offset, oldest_stand_in, log, times.now)) return;

  const LagNow now{log.end() - *partition.first_unread, times.now, log.arrival_of(*partition.first_unread),
                   times.interval};
  if (partition.is_edited) {
    partition.status = group.members == 0 ? LagStatus::stop : judge_after_edit(window, only, now);
  } else {
    partition.status = judge(window, now);
    partition.catch_up = time_to_catch_up(window, now);
  }
}

// A group that has never committed may be one that keeps its offsets elsewhere, or none.
void judge_uncommitted(PartitionLag& partition, const GroupLag& group, const LagJudge::FirstLook& look,
                       const PartitionLog& log, const LagJudge::Times& times) {
  const int64_t position = partition.reads_from_beginning ? log.start() : std::max(look.end, log.start());
  partition.unmoved_since = look.time;
  if (!find_unread(partition, position, position, log, times.now)) return;
  const Timestamp waiting_since = std::max(look.time, log.arrival_of(*partition.first_unread).value_or(look.time));
  if (times.now - waiting_since > std::max<milliseconds>(first_commit_time, 3 * times.interval)) {
    partition.status = group.has_offsets ? LagStatus::stop : LagStatus::warn;
  } else {
    partition.age.reset();
  }
}

std::optional<milliseconds> retention_left(const PartitionLag& partition, const TopicLog& topic,
                                           const PartitionLog& log, Timestamp now) {
  if (!partition.first_unread) return std::nullopt;
  std::optional<milliseconds> left;
  if (topic.retention.time && partition.age) left = *topic.retention.time - *partition.age;
  if (const auto deleted = topic.retention.by_size ? log.when_start_passes(*partition.first_unread) : std::nullopt)
    left = std::min(*deleted - now, left.value_or(milliseconds::max()));
  return left ? std::optional{std::max(*left, 0ms)} : std::nullopt;
}

void add_to(Backlog& whole, const Backlog& part, bool first) {
  whole.age = std::max(whole.age, part.age);
  whole.catch_up = (first || whole.catch_up) && part.catch_up ? std::max(whole.catch_up, part.catch_up) : std::nullopt;
  whole.status = std::max(whole.status, part.status);
}

}  // namespace

GroupLag offsets_of(const StepContext& step, const Group& group, const Retention& retention) {
  GroupLag lag;
  lag.id = group.id;
  lag.local = true;
  lag.type = group.membership->type_name();
  lag.state = group.membership->state_name();
  lag.members = group.membership->size();
  lag.paused = group.control.paused;
  lag.conflict = group.ownership.conflict;
  lag.has_offsets = !group.offsets.empty();
  const std::vector<Timestamp> edits = group.history.edits_since(step.wall_clock - window_memory);
  for (const auto& [name, offsets] : group.offsets.topics()) {
    const Offset& oldest = *std::ranges::min_element(offsets, {}, &Offset::commit_time);
    const std::optional<Timestamp> expiry = expiry_of(group, name, oldest, retention);
    if (expiry) lag.expires = std::min(*expiry, lag.expires.value_or(*expiry));

    GroupLag::Topic& topic =
        lag.topics.emplace_back(name, std::ranges::max_element(offsets, {}, &Offset::commit_time)->topic_id());
    topic.partitions.reserve(offsets.size());
    for (const Offset& one : offsets) {
      if (one.offset < 0 || !one.belongs_to(topic.id)) continue;
      topic.partitions.push_back({{}, one.partition, one.offset, one.commit_time});
      topic.partitions.back().is_edited = std::ranges::binary_search(edits, one.commit_time, std::greater{});
    }
  }
  for (const MemberAssignment& assignment : group.membership->assignments()) add_rows(assignment.topics, lag);
  if (group.steering) add_steered_rows(*group.steering, lag);
  for (GroupLag::Topic& topic : lag.topics) mark_from_beginning(group, topic);
  warn_of_expiry(lag, retention, step.wall_clock);
  warn_of_skipped_records(lag, group, step.wall_clock);
  return lag;
}

bool may_have_unread_records(const GroupLag& lag, const std::string& name, int32_t index) {
  const auto topic = std::ranges::lower_bound(lag.topics, name, {}, &GroupLag::Topic::name);
  if (topic == lag.topics.end() || topic->name != name) return false;
  const auto one = std::ranges::lower_bound(topic->partitions, index, {}, &PartitionLag::partition);
  if (one == topic->partitions.end() || one->partition != index || one->paused) return false;
  return !one->end || one->first_unread;
}

std::vector<SeenCommit> LagJudge::windows_of(const std::string& topic) const {
  const auto found = windows_.find(topic);
  return found != windows_.end() ? unpack_windows(found->second) : std::vector<SeenCommit>{};
}

void LagJudge::observe(GroupLag& group, const TopicLogs& logs, const Times& times) {
  for (const GroupLag::Topic& topic : group.topics) {
    const std::vector<SeenCommit> windows =
        trimmed(with_new_commits(windows_of(topic.name), topic, find_topic(logs, topic), times),
                group.local ? SilentWindows::drop : SilentWindows::keep, times.now);
    if (windows.empty()) {
      windows_.erase(topic.name);
    } else {
      pack_windows(windows, windows_[topic.name]);
    }
  }
  std::erase_if(windows_, [&](const auto& one) {
    return !std::ranges::binary_search(group.topics, one.first, {}, &GroupLag::Topic::name);
  });

  take_first_looks(group, logs, times);

  judge(group, logs, times);
  if (group.lag && (series_.empty() || series_.back().second != *group.lag))
    series_.emplace_back(times.now, *group.lag);
  // Drops every other point of the older half.
  if (series_.size() > max_points) {
    size_t index = 0;
    std::erase_if(series_, [&](const auto&) {
      ++index;
      return index % 2 == 0 && index < max_points / 2;
    });
  }
}

void LagJudge::take_first_looks(const GroupLag& group, const TopicLogs& logs, const Times& times) {
  std::map<TopicPartition, FirstLook> earlier = std::exchange(first_looks_, {});
  for (const GroupLag::Topic& topic : group.topics) {
    const TopicLog* topic_log = find_topic(logs, topic);
    for (const PartitionLag& one : topic.partitions) {
      if (one.offset) continue;
      const PartitionLog* log = find_log(topic_log, one.partition, times);
      if (auto known = earlier.extract({topic.name, one.partition})) {
        first_looks_.insert(std::move(known));
      } else if (log != nullptr) {
        first_looks_[{topic.name, one.partition}] = {log->end(), times.now};
      }
    }
  }
}

void LagJudge::judge(GroupLag& group, const TopicLogs& logs, const Times& times) const {
  bool first = true;
  bool waits_for_resume = false;
  for (GroupLag::Topic& topic : group.topics) {
    const TopicLog* topic_log = find_topic(logs, topic);
    const std::vector<SeenCommit> windows = windows_of(topic.name);
    for (PartitionLag& partition : topic.partitions) {
      const PartitionLog* log = find_log(topic_log, partition.partition, times);
      if (log == nullptr) continue;
      partition.start = log->start();
      partition.end = log->end();
      if (partition.offset) {
        judge_partition(partition, group, window_of(windows, partition.partition), *log, times);
        group.lag = group.lag.value_or(0) + *partition.lag;
      } else if (const auto look = first_looks_.find({topic.name, partition.partition}); look != first_looks_.end()) {
        judge_uncommitted(partition, group, look->second, *log, times);
        if (partition.status == LagStatus::ok) continue;
      } else {
        continue;
      }
      partition.retention_left = retention_left(partition, *topic_log, *log, times.now);
      if (partition.retention_left)
        group.retention_left = std::min(*partition.retention_left, group.retention_left.value_or(milliseconds::max()));
      if (!partition.paused) add_to(group, partition, std::exchange(first, false));
      waits_for_resume |= partition.paused && partition.lag > 0;
      warn_of_partition(group, topic.name, *topic_log, partition);
    }
  }
  if (waits_for_resume) group.catch_up.reset();
}

}  // namespace dogear::groups
