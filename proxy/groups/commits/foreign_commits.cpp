#include "proxy/groups/commits/foreign_commits.h"

#include "proxy/groups/commits/suspect_commits.h"
#include "proxy/groups/common/embedded.h"
#include "proxy/groups/steering/members.h"

namespace dogear::groups {

using namespace protocol;

namespace {

// The partitions that the member may commit. Null if the policy is off, or if they are not known.
std::optional<PartitionSet> owned_by(const Group& group, const MemberId& id) {
  if (group.guard_rails.foreign_commits == storage::Policy::off || !group.membership || !group.membership->has(id))
    return std::nullopt;
  std::optional<PartitionSet> held = held_by(group, id);
  if (!held || group.classic() == nullptr) return held;
  // A commit may be overtaken by its member's join. Nobody else has the partition until the rebalance has ended.
  return held->with(*assigned_in(group.classic()->members().find(id)->assignment));
}

bool ignores_foreign_commits(const Group& group) {
  return group.guard_rails.foreign_commits == storage::Policy::ignore;
}

void report_foreign(Group& group, SuspectCommit& commit) {
  if (!commit.empty()) ++group.steer().foreign_commits;
  commit.report(ignores_foreign_commits(group) ? History::Kind::ignored : History::Kind::foreign,
                "the member does not own the partition");
}

}  // namespace

void handle_foreign_entries(StepContext& step, Group& group, const OffsetCommitRequest& request,
                            CommitEntries<OffsetCommitRequest>& entries) {
  const std::optional<PartitionSet> owned = owned_by(group, request.member);
  if (!owned) return;
  SuspectCommit foreign(step, group);
  const auto drop = [&](const CommitEntry<OffsetCommitRequest>& entry) {
    if (owned->contains(entry.topic->name, entry.partition->index)) return false;
    foreign.add(*entry.topic, *entry.partition);
    return ignores_foreign_commits(group);
  };
  entries.erase(std::ranges::remove_if(entries, drop).begin(), entries.end());
  report_foreign(group, foreign);
}

bool handle_foreign_entries(StepContext& step, Group& group, const TxnOffsetCommitRequest& request,
                            const TxnOffsetCommitResponse& response) {
  const std::optional<PartitionSet> owned = owned_by(group, request.member);
  if (!owned) return true;
  SuspectCommit foreign(step, group);
  for (const auto& [topic, one] : last_entries(request, response)) {
    if (!owned->contains(topic->name, one->index)) foreign.add(*topic, *one);
  }
  report_foreign(group, foreign);
  return foreign.empty() || !ignores_foreign_commits(group);
}

}  // namespace dogear::groups
