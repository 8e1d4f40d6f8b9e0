// Whether what a test waits for has happened.
#include <fmt/format.h>

#include "proxy/coordinator/runtime/operation.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr std::string_view unknown_group = "dogear coordinates no such group";

// Wakes the mirror, which learns of a transaction's end, so that the test need not wait for its next round.
void hurry_transactions(StepContext& step, const Group& group) {
  step.effects.wake_mirror |= has_pending_offsets(group);
}

// Whether the range has anything but markers and aborted records. True if that cannot be told.
bool has_records(const Job& job, const TopicPartition& partition, int64_t from, int64_t end) {
  constexpr int32_t fetch_bytes = 64 * 1024;
  while (from < end) {
    const std::optional<cluster::Readable> readable =
        job.cluster.find_readable({{partition, from, fetch_bytes}}).front();
    if (!readable || readable->offset == from || (readable->found && readable->offset < end)) return true;
    from = readable->offset;
  }
  return false;
}

}  // namespace

Progress check_members(const Job& job, const GroupId& id, size_t wanted) {
  return job.access->run_durably(id, [&](StepContext&, Group& group) -> Progress {
    // An unknown group may still appear, so a wait for members goes on. A wait for none would succeed on a typo.
    if (wanted == 0 && !group.membership && group.timeline.empty() && group.history.entries().empty() &&
        !group.move.released)
      throw Refusal(Refusal::not_found, id, std::string(unknown_group));
    if (!group.membership) return {wanted == 0 && group.move.relayed_members.empty(), std::string(unknown_group)};
    const Membership& membership = *group.membership;
    const bool settled = membership.empty() || membership.state_name() == "Stable";
    std::string state = fmt::format("the group is {} with {} members", membership.state_name(), membership.size());
    if (const auto awaited = membership.awaited(); !settled && !awaited.empty())
      state += ", and waits for " + protocol::quoted(awaited.front().id.text);
    return {settled && membership.size() == wanted, state};
  });
}

Progress check_offset(const Job& job, const GroupId& id, const TopicPartition& partition, int64_t wanted) {
  return job.access->run_durably(id, [&](StepContext& step, Group& group) -> Progress {
    hurry_transactions(step, group);
    if (!group.membership) return {false, std::string(unknown_group)};
    const Offset* offset = OffsetTable::find(group.offsets.of(partition.first), partition.second);
    const std::string open =
        is_unstable(group, partition.first, partition.second) ? ", and a transaction is open on it" : "";
    if (offset == nullptr) return {false, "the partition has no offset" + open};
    return {offset->offset >= wanted, fmt::format("the partition is at {}{}", offset->offset, open)};
  });
}

// The ends are asked for every time, since a test that has just produced must not be told of the lag before that.
Progress check_no_lag(const Job& job, const GroupId& id, std::set<std::string> topics) {
  if (topics.empty()) {
    job.access->run(id, [&](StepContext&, Group& group) {
      for (const auto& [name, offsets] : group.offsets.topics()) topics.insert(name);
      for (const MemberAssignment& assignment :
           group.membership ? group.membership->assignments() : std::vector<MemberAssignment>{}) {
        for (const auto& topic : assignment.topics) topics.insert(topic.name);
      }
    });
  }
  // The offsets are read before the ends, so an offset past an end is really past it.
  const std::optional<History::Places> offsets = job.access->run_durably(id, [&](StepContext& step, Group& group) {
    hurry_transactions(step, group);
    return group.membership ? group.history.places_at(Timestamp::max(), group.offsets) : std::nullopt;
  });
  if (!offsets) return {false, std::string(unknown_group), 25ms};
  const auto logs = job.cluster.read_ends(topics);
  if (!logs) return {false, "the cluster cannot be asked: " + logs.error().message, 100ms};
  if (logs->empty())
    return {false, topics.empty() ? "it has neither offsets nor partitions" : "there is no such topic", 25ms};
  Progress progress{true, "the group has no lag"};
  for (const auto& [name, log] : *logs) {
    for (int32_t index = 0; index < std::ssize(log.partitions); ++index) {
      const auto& ends = log.partitions[index];
      const std::string where = fmt::format("partition {} of topic {}", index, protocol::quoted(name));
      if (!ends) return {false, where + " has no leader", 100ms};
      const auto place = offsets->find({name, index});
      const bool has_offset =
          place != offsets->end() && (place->second.topic_id.empty() || place->second.topic_id == log.id);
      const int64_t committed = has_offset ? place->second.offset : -1;
      const std::string state =
          fmt::format("{} ends at {}, and {}", where, ends->end,
                      committed >= 0 ? fmt::format("the group is at {}", committed) : "the group has no offset for it");
      if (committed > ends->end) throw Refusal(Refusal::not_now, id, state + ", past the end, so it will skip records");
      if (progress.reached && has_records(job, {name, index}, std::max(committed, ends->start), ends->end))
        progress = {false, state, 25ms};
    }
  }
  return progress;
}

}  // namespace dogear::coordinator
