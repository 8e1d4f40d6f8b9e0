#include "proxy/groups/lag/warnings.h"

#include <fmt/core.h>

#include "proxy/groups/starts/start_rules.h"

namespace dogear::groups {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

namespace {

// A day ahead, or a quarter of the retention.
bool is_soon(milliseconds left, std::optional<milliseconds> retention) {
  return left < std::min<milliseconds>(24h, retention.value_or(milliseconds::max()) / 4);
}

std::string hours_and_minutes(milliseconds time) {
  const auto minutes = std::chrono::ceil<std::chrono::minutes>(std::max(time, 0ms));
  return fmt::format("{} h {} min", minutes / 1h, (minutes % 1h).count());
}

// The text's first argument is the partition's name.
void warn(GroupLag& lag, std::string_view kind, const std::string& topic, int32_t partition, std::string_view text,
          const auto&... arguments) {
  if (std::ranges::find(lag.warnings, kind, &GroupLag::Warning::kind) != lag.warnings.end()) return;
  const std::string place = fmt::format("partition {} of topic {}", partition, protocol::quoted(topic));
  lag.warnings.push_back({kind, fmt::format(fmt::runtime(text), place, arguments...)});
}

}  // namespace

void warn_of_expiry(GroupLag& lag, const Retention& retention, Timestamp now) {
  if (lag.expires && is_soon(*lag.expires - now, retention.time))
    lag.warnings.push_back({"expiring", "offsets expire in " + hours_and_minutes(*lag.expires - now)});
}

// An operator who has set the partition's offset since has dealt with it.
void warn_of_skipped_records(GroupLag& lag, const Group& group, Timestamp now) {
  for (const auto& [topic, start] : group.starts) {
    for (const Skipped& one : start.skipped) {
      if (one.time + skipped_memory < now || group.history.has_edit_since(one.time, topic, one.partition)) continue;
      warn(lag, one.certain ? "skipped_records" : "maybe_skipped_records", topic, one.partition,
           one.certain ? "new {} had {} records, from offset {}, when a consumer started at its end; they were skipped"
                       : "new {} had {} records, from offset {}, when a consumer started on it; they were skipped if "
                         "auto.offset.reset is latest",
           one.end - one.start, one.start);
    }
  }
}

void warn_of_partition(GroupLag& lag, const std::string& topic, const TopicLog& log, const PartitionLag& judged) {
  const auto add = [&](std::string_view kind, std::string_view text, const auto&... arguments) {
    warn(lag, kind, topic, judged.partition, text, arguments...);
  };
  if (judged.offset > judged.end) {
    add("past_log_end", "the offset of {} is {}, past the log's end at {}; its consumer will skip or repeat records",
        *judged.offset, *judged.end);
  }
  if (!judged.first_unread) return;
  if (!judged.offset && !judged.paused)
    add("no_commit", "{} has {} unread records, and has never had a commit", *judged.end - *judged.first_unread);

  const int64_t ahead = *judged.first_unread - *judged.start;
  if (ahead < 0) return add("behind_log_start", "{1} records of {0} were deleted unread", -ahead);
  if (*judged.start > 0 && ahead < (*judged.end - *judged.start) / 10)
    add("near_log_start", "{} is only {} records ahead of the log's start", ahead);
  // A topic that is limited by size alone may turn over many times a day.
  const std::optional<milliseconds> kept =
      judged.age && judged.retention_left ? std::optional{*judged.age + *judged.retention_left} : log.retention.time;
  if (judged.retention_left && kept && is_soon(*judged.retention_left, kept))
    add("near_retention", "retention may delete unread records of {} in {}", hours_and_minutes(*judged.retention_left));
}

}  // namespace dogear::groups
