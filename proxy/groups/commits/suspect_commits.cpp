#include "proxy/groups/commits/suspect_commits.h"

#include <fmt/core.h>

namespace dogear::groups {

namespace {

// Limits the entries in the history, since a stuck consumer may repeat its commit many times a second.
constexpr std::chrono::seconds suspect_entry_interval{10};
constexpr int suspect_entry_burst = 10;

}  // namespace

void SuspectCommit::report(History::Kind kind, std::string_view why) {
  if (offsets_.empty()) return;
  SteeringState& state = group_.steer();
  if (kind == History::Kind::ignored) ++state.ignored_commits;
  if (state.suspect_entry_allowance > step_.now + (suspect_entry_burst - 1) * suspect_entry_interval) return;
  state.suspect_entry_allowance = std::max(state.suspect_entry_allowance, step_.now) + suspect_entry_interval;
  group_.note(step_, fmt::format("{} a commit by {}, since {}", kind == History::Kind::ignored ? "ignored" : "recorded",
                                 protocol::quoted(step_.caller.text()), why));
  if (step_.record_level < storage::steering_level) return;

  HistoryEntryBuilder event(kind, step_.caller.text());
  for (const auto& topic : offsets_) {
    if (kind == History::Kind::ignored) {
      event.add_overruled(group_.offsets, topic);
      continue;
    }
    std::vector<storage::PartitionOffset> sent;
    sent.reserve(topic.partitions.size());
    for (const auto& one : topic.partitions) sent.push_back({one.index, one.leader_epoch, one.offset});
    event.add(group_.offsets, storage::OffsetsCommitted{.topic = topic.name, .topic_id = topic.id, .partitions = sent});
  }
  History::Record record = event.take();
  record.note = why;
  group_.history.remark(step_, group_.id, group_.offsets, std::move(record));
}

}  // namespace dogear::groups
