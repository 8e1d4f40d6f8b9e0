#include "proxy/groups/operating/lag.h"

#include <algorithm>

#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/groups/removal.h"

namespace dogear::groups {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

namespace {

constexpr size_t most_points = 360;
constexpr auto expiry_notice = 24h;  // or a quarter of the retention

// A window is dropped after this much silence, or its own length if that is more. By then it says STOP either way.
constexpr auto window_memory = 10min;

void add_assigned(const Membership& membership, GroupLag& lag) {
  for (const Holder& holder : membership.holders()) {
    for (const auto& assigned : holder.topics) {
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
}

const PartitionLog* find_log(const TopicLog* topic, int32_t partition, const LagJudge::Clock& clock) {
  if (topic == nullptr || partition < 0 || partition >= std::ssize(topic->partitions)) return nullptr;
  const PartitionLog& log = topic->partitions[partition];
  return log.seen() >= clock.fresh_since ? &log : nullptr;
}

// Null too if the offsets are those of an earlier topic of the name.
const TopicLog* find_topic(const TopicLogs& logs, const GroupLag::Topic& topic) {
  const auto found = logs.find(topic.name);
  return found != logs.end() && (topic.id.empty() || topic.id == found->second.id) ? &found->second : nullptr;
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

void add_to(Backlog& whole, const Backlog& part) {
  const bool first = !whole.lag;
  whole.lag = whole.lag.value_or(0) + *part.lag;
  whole.age = std::max(whole.age, part.age);
  whole.catch_up = (first || whole.catch_up) && part.catch_up ? std::max(whole.catch_up, part.catch_up) : std::nullopt;
  whole.status = std::max(whole.status, part.status);
}

}  // namespace

GroupLag offsets_of(const Turn& turn, const Group& group, const Retention& retention) {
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
        lag.topics.emplace_back(name, std::ranges::max_element(offsets, {}, &Offset::commit_time)->topic_id);
    topic.partitions.reserve(offsets.size());
    for (const Offset& one : offsets) {
      if (one.offset >= 0 && one.belongs_to(topic.id))
        topic.partitions.push_back({{}, one.partition, one.offset, one.commit_time});
    }
  }
  add_assigned(*group.membership, lag);
  if (lag.expires && *lag.expires - turn.wall_clock < std::min<milliseconds>(expiry_notice, *retention.time / 4)) {
    const auto minutes = std::chrono::ceil<std::chrono::minutes>(std::max(*lag.expires - turn.wall_clock, 0ms));
    lag.warnings.push_back(
        {"expiring", fmt::format("offsets expire in {} h {} min", minutes / 1h, (minutes % 1h).count())});
  }
  return lag;
}

void LagJudge::observe(GroupLag& group, const TopicLogs& logs, const Clock& clock) {
  for (GroupLag::Topic& topic : group.topics) {
    const TopicLog* topic_log = find_topic(logs, topic);
    for (PartitionLag& partition : topic.partitions) {
      const PartitionLog* log = find_log(topic_log, partition.partition, clock);
      if (log == nullptr || !partition.offset) continue;
      partition.lag = std::max<int64_t>(log->end() - *partition.offset, 0);
      note_commit(topic.name, partition, clock);
    }
  }
  for (auto& [topic, windows] : windows_) {
    std::erase_if(windows, [&](const auto& one) {
      const std::vector<SeenCommit>& window = one.second;
      return group.local && clock.now - window.back().time >
                                std::max<milliseconds>(window_memory, window.back().time - window.front().time);
    });
  }
  std::erase_if(windows_, [&](const auto& one) {
    return one.second.empty() ||
           std::ranges::find(group.topics, one.first, &GroupLag::Topic::name) == group.topics.end();
  });

  judge(group, logs, clock);
  if (group.lag && (series_.empty() || series_.back().second != *group.lag))
    series_.emplace_back(clock.now, *group.lag);
  if (series_.size() > most_points) {
    size_t index = 0;
    std::erase_if(series_, [&](const auto&) {
      ++index;
      return index % 2 == 0 && index < most_points / 2;
    });
  }
}

// The cluster does not say when its own groups committed, so there a commit is a change of the offset.
void LagJudge::note_commit(const std::string& topic, const PartitionLag& partition, const Clock& clock) {
  if (partition.commit_time && *partition.commit_time < clock.fresh_since) return;
  std::vector<SeenCommit>& window = windows_[topic][partition.partition];
  const bool is_new = window.empty() || window.back().offset != *partition.offset ||
                      (partition.commit_time && *partition.commit_time != window.back().time);
  if (!is_new) return;
  if (window.size() == lag_window) window.erase(window.begin());
  window.push_back({*partition.offset, *partition.lag, partition.commit_time.value_or(clock.now)});
}

void LagJudge::judge(GroupLag& group, const TopicLogs& logs, const Clock& clock) const {
  for (GroupLag::Topic& topic : group.topics) {
    const TopicLog* topic_log = find_topic(logs, topic);
    for (PartitionLag& partition : topic.partitions) {
      const PartitionLog* log = find_log(topic_log, partition.partition, clock);
      if (log == nullptr) continue;
      partition.start = log->start();
      partition.end = log->end();
      if (!partition.offset) continue;
      judge(topic.name, partition, *log, clock);
      add_to(group, partition);
      warn_of_log_start(group, topic.name, partition);
    }
  }
}

void LagJudge::judge(const std::string& topic, PartitionLag& partition, const PartitionLog& log,
                     const Clock& clock) const {
  const int64_t offset = *partition.offset;
  partition.lag = std::max<int64_t>(log.end() - offset, 0);
  if (partition.lag == 0) {
    partition.age = partition.catch_up = 0ms;
    return;
  }
  const SeenCommit only{offset, *partition.lag, partition.commit_time.value_or(clock.now)};
  std::span<const SeenCommit> window(&only, 1);
  if (const auto of_topic = windows_.find(topic);
      of_topic != windows_.end() && of_topic->second.contains(partition.partition)) {
    window = of_topic->second.at(partition.partition);
  }
  // Dating runs a round or two behind a consumer that moves. A record from before that is another group's.
  const int64_t lately = window[window.size() - std::min<size_t>(window.size(), 4)].offset;
  if (const auto time = log.time_of(offset, lately)) partition.age = std::max(clock.now - *time, 0ms);

  const LagNow now{*partition.lag, clock.now, log.arrival_of(offset), clock.interval};
  partition.status = groups::judge(window, now);
  partition.catch_up = time_to_catch_up(window, now);
}

}  // namespace dogear::groups
