// Whether what a test waits for has happened.
#include <fmt/format.h>

#include "proxy/coordinator/runtime/operation.h"
#include "proxy/groups/transactions/transactions.h"

namespace dogear::coordinator {

using namespace groups;
using namespace std::chrono_literals;

namespace {

constexpr std::string_view unknown_group = "dogear coordinates no such group";

// A transaction's end is seen by the mirror's next round, which need not be waited for.
void hurry_transactions(StepContext& step, const Group& group) {
  step.effects.wake_mirror |= has_pending_offsets(group);
}

}  // namespace

Progress check_members(const Job& job, const GroupId& id, size_t wanted) {
  return job.access->run_durably(id, [&](StepContext&, Group& group) -> Progress {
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
  const auto logs = job.cluster.read_ends(topics);
  if (!logs) return {false, "the cluster cannot be asked: " + logs.error().message, 100ms};
  return job.access->run_durably(id, [&](StepContext& step, Group& group) -> Progress {
    hurry_transactions(step, group);
    if (!group.membership) return {false, std::string(unknown_group), 25ms};
    if (logs->empty())
      return {false, topics.empty() ? "it has neither offsets nor partitions" : "there is no such topic", 25ms};
    for (const auto& [name, log] : *logs) {
      for (int32_t index = 0; const auto& ends : log.partitions) {
        const Offset* offset = OffsetTable::find(group.offsets.of(name), index);
        const std::string where = fmt::format("partition {} of topic {}", index++, protocol::quoted(name));
        if (!ends) return {false, where + " has no leader", 100ms};
        const bool has_offset = offset != nullptr && offset->belongs_to(log.id) && offset->offset >= 0;
        if (std::max(has_offset ? offset->offset : 0, ends->start) >= ends->end) continue;
        return {false,
                fmt::format(
                    "{} ends at {}, and {}", where, ends->end,
                    has_offset ? fmt::format("the group is at {}", offset->offset) : "the group has no offset for it"),
                25ms};
      }
    }
    return {true, "the group has no lag"};
  });
}

}  // namespace dogear::coordinator
