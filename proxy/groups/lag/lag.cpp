#include "proxy/groups/lag/lag.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/common/embedded.h"
#include "proxy/groups/common/packing.h"
#include "proxy/groups/offsets/removal.h"

namespace dogear::groups {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

namespace {

constexpr size_t max_points = 360;
constexpr auto expiry_notice = 24h;  // or a quarter of the retention

// A window is dropped after this much silence, or its own length if that is more. By then it says STOP either way.
constexpr auto window_memory = 10min;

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
    add_rows(assigned_in(steering.find_seat(key)->assignment).value_or(PartitionSet{}).named(), lag);
  add_rows(steering.orders().paused, lag);
  for (GroupLag::Topic& topic : lag.topics) {
    for (PartitionLag& one : topic.partitions) {
      one.paused = steering.is_paused(topic.name, one.partition);
      lag.paused_partitions += one.paused ? 1 : 0;
    }
  }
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

using Commits = std::span<const SeenCommit>;

Commits window_of(Commits windows, int32_t partition) {
  const auto found = std::ranges::equal_range(windows, partition, {}, &SeenCommit::partition);
  return {found.begin(), found.end()};
}

// The cluster does not say when its own groups committed, so there a commit is a change of the offset.
std::vector<SeenCommit> with_new_commits(Commits windows, const GroupLag::Topic& topic, const TopicLog* topic_log,
                                         const LagJudge::Times& times) {
  std::vector<SeenCommit> added;
  for (const PartitionLag& one : topic.partitions) {
    const PartitionLog* log = find_log(topic_log, one.partition, times);
    if (log == nullptr || !one.offset || (one.commit_time && *one.commit_time < times.fresh_since)) continue;
    const Commits window = window_of(windows, one.partition);
    const bool is_new = window.empty() || window.back().offset != *one.offset ||
                        (one.commit_time && *one.commit_time != window.back().time);
    if (!is_new) continue;
    const int64_t lag = std::max<int64_t>(log->end() - *one.offset, 0);
    added.push_back({*one.offset, lag, one.commit_time.value_or(times.now), one.partition});
  }
  std::vector<SeenCommit> all(windows.size() + added.size());
  std::ranges::merge(windows, added, all.begin(), {}, &SeenCommit::partition, &SeenCommit::partition);
  return all;
}

// The cluster's own groups keep their silent windows, which alone know when they last committed.
std::vector<SeenCommit> trimmed(Commits windows, const GroupLag& group, Timestamp now) {
  std::vector<SeenCommit> kept;
  kept.reserve(windows.size());
  while (!windows.empty()) {
    const Commits all = window_of(windows, windows.front().partition);
    windows = windows.subspan(all.size());
    const Commits window = all.last(std::min(all.size(), lag_window));
    const milliseconds memory = std::max<milliseconds>(window_memory, window.back().time - window.front().time);
    if (!group.local || now - window.back().time <= memory) kept.insert(kept.end(), window.begin(), window.end());
  }
  return kept;
}

// Partitions are mostly committed together, so a commit's time is near that of the same one in the window before.
int64_t near_time(Commits before, Commits window, size_t index) {
  const Timestamp near = index < before.size() ? before[index].time : index > 0 ? window[index - 1].time : Timestamp{};
  return near.time_since_epoch().count();
}

void pack_windows(Commits windows, std::string& packed) {
  Packer numbers;
  numbers.add(std::ssize(windows));
  int64_t offset = 0;
  for (Commits before; !windows.empty();) {
    const Commits window = window_of(windows, windows.front().partition);
    numbers.add(window.front().partition, before.empty() ? 0 : before.front().partition);
    numbers.add(std::ssize(window));
    for (size_t i = 0; i < window.size(); ++i) {
      numbers.add(window[i].offset, std::exchange(offset, window[i].offset));
      numbers.add(window[i].lag);
      numbers.add(window[i].time.time_since_epoch().count(), near_time(before, window, i));
    }
    windows = windows.subspan((before = window).size());
  }
  numbers.copy_to(packed);
}

std::vector<SeenCommit> unpack_windows(std::string_view packed) {
  Unpacker numbers(packed);
  std::vector<SeenCommit> windows(numbers.next());
  int64_t offset = 0;
  Commits before;
  for (std::span rest = windows; !rest.empty();) {
    const auto partition = static_cast<int32_t>(numbers.next(before.empty() ? 0 : before.front().partition));
    const std::span window = rest.first(numbers.next());
    for (size_t i = 0; i < window.size(); ++i) {
      window[i] = {.offset = offset = numbers.next(offset), .lag = numbers.next(), .partition = partition};
      window[i].time = Timestamp{milliseconds{numbers.next(near_time(before, window, i))}};
    }
    rest = rest.subspan((before = window).size());
  }
  return windows;
}

void judge_partition(PartitionLag& partition, Commits window, const PartitionLog& log, const LagJudge::Times& times) {
  const int64_t offset = *partition.offset;
  partition.lag = std::max<int64_t>(log.end() - offset, 0);
  if (partition.lag == 0) {
    partition.age = partition.catch_up = 0ms;
    return;
  }
  const SeenCommit only{offset, *partition.lag, partition.commit_time.value_or(times.now), partition.partition};
  if (window.empty()) window = Commits(&only, 1);
  // Dating runs a round or two behind a consumer that moves. A record from before that is another group's.
  const int64_t lately = window[window.size() - std::min<size_t>(window.size(), 4)].offset;
  if (const auto time = log.time_of(offset, lately)) partition.age = std::max(times.now - *time, 0ms);

  const LagNow now{*partition.lag, times.now, log.arrival_of(offset), times.interval};
  partition.status = judge(window, now);
  partition.catch_up = time_to_catch_up(window, now);
}

void warn_of_log_start(GroupLag& group, const std::string& topic, const PartitionLag& partition) {
  const int64_t ahead = *partition.offset - *partition.start;
  const bool near = *partition.start > 0 && *partition.lag > 0 && ahead < (*partition.end - *partition.start) / 10;
  const std::string_view kind = ahead < 0 ? "behind_log_start" : "near_log_start";
  if ((ahead >= 0 && !near) ||
      std::ranges::find(group.warnings, kind, &GroupLag::Warning::kind) != group.warnings.end())
    return;
  const std::string where = fmt::format("partition {} of topic {}", partition.partition, protocol::quoted(topic));
  group.warnings.push_back({kind, ahead < 0
                                      ? fmt::format("{} records of {} were deleted unread", -ahead, where)
                                      : fmt::format("{} is only {} records ahead of the log's start", where, ahead)});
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
  for (const auto& [name, offsets] : group.offsets.topics()) {
    const Offset& oldest = *std::ranges::min_element(offsets, {}, &Offset::commit_time);
    const std::optional<Timestamp> expiry = expiry_of(group, name, oldest, retention);
    if (expiry) lag.expires = std::min(*expiry, lag.expires.value_or(*expiry));

    GroupLag::Topic& topic =
        lag.topics.emplace_back(name, std::ranges::max_element(offsets, {}, &Offset::commit_time)->topic_id());
    topic.partitions.reserve(offsets.size());
    for (const Offset& one : offsets) {
      if (one.offset >= 0 && one.belongs_to(topic.id))
        topic.partitions.push_back({{}, one.partition, one.offset, one.commit_time});
    }
  }
  for (const MemberAssignment& assignment : group.membership->assignments()) add_rows(assignment.topics, lag);
  if (group.steering) add_steered_rows(*group.steering, lag);
  if (lag.expires && *lag.expires - step.wall_clock < std::min<milliseconds>(expiry_notice, *retention.time / 4)) {
    const auto minutes = std::chrono::ceil<std::chrono::minutes>(std::max(*lag.expires - step.wall_clock, 0ms));
    lag.warnings.push_back(
        {"expiring", fmt::format("offsets expire in {} h {} min", minutes / 1h, (minutes % 1h).count())});
  }
  return lag;
}

bool may_have_unread_records(const GroupLag& lag, const std::string& name, int32_t index) {
  const auto topic = std::ranges::lower_bound(lag.topics, name, {}, &GroupLag::Topic::name);
  if (topic == lag.topics.end() || topic->name != name) return false;
  const auto one = std::ranges::lower_bound(topic->partitions, index, {}, &PartitionLag::partition);
  if (one == topic->partitions.end() || one->partition != index || one->paused) return false;
  if (one->offset) return !one->lag || *one->lag > 1;  // the last may be a transaction's marker
  // A consumer that starts at the end of a quiet topic has never had anything to commit.
  return lag.lag && (!one->end || one->end != one->start);
}

std::vector<SeenCommit> LagJudge::windows_of(const std::string& topic) const {
  const auto found = windows_.find(topic);
  return found != windows_.end() ? unpack_windows(found->second) : std::vector<SeenCommit>{};
}

void LagJudge::observe(GroupLag& group, const TopicLogs& logs, const Times& times) {
  for (const GroupLag::Topic& topic : group.topics) {
    const std::vector<SeenCommit> windows =
        trimmed(with_new_commits(windows_of(topic.name), topic, find_topic(logs, topic), times), group, times.now);
    windows.empty() ? void(windows_.erase(topic.name)) : pack_windows(windows, windows_[topic.name]);
  }
  std::erase_if(windows_, [&](const auto& one) {
    return !std::ranges::binary_search(group.topics, one.first, {}, &GroupLag::Topic::name);
  });

  judge(group, logs, times);
  if (group.lag && (series_.empty() || series_.back().second != *group.lag))
    series_.emplace_back(times.now, *group.lag);
  if (series_.size() > max_points) {
    size_t index = 0;
    std::erase_if(series_, [&](const auto&) {
      ++index;
      return index % 2 == 0 && index < max_points / 2;
    });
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
      if (!partition.offset) continue;
      judge_partition(partition, window_of(windows, partition.partition), *log, times);
      group.lag = group.lag.value_or(0) + *partition.lag;
      if (!partition.paused) add_to(group, partition, std::exchange(first, false));
      waits_for_resume |= partition.paused && partition.lag > 0;
      warn_of_log_start(group, topic.name, partition);
    }
  }
  if (waits_for_resume) group.catch_up.reset();
}

}  // namespace dogear::groups
