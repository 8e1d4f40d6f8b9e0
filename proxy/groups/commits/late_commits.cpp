#include "proxy/groups/commits/late_commits.h"

#include "proxy/groups/commits/suspect_commits.h"
#include "proxy/groups/steering/members.h"

namespace dogear::groups {

using namespace protocol;

namespace {

// Tells, for each partition of one member's commit, whether it is late.
class LateCommitCheck {
 public:
  LateCommitCheck(const StepContext& step, const Group& group, const MemberId& member)
      : step_(step), group_(group), member_(member) {}

  bool operator()(const auto& topic, const auto& one) {
    const SteeringState::Seek* seek = state_.find_seek(topic.name, one.index, step_.wall_clock);
    if (seek != nullptr && one.offset < seek->floor) {
      // Unless somebody has since moved the offset back on purpose, or the topic is a new one.
      const Offset* now = OffsetTable::find(group_.offsets.of(topic.name), one.index);
      if (now != nullptr && now->belongs_to(topic.id) && now->offset >= seek->floor) return true;
    }
    if (member_.empty()) {
      return std::ranges::any_of(state_.releasing(), [&](const auto& owner) {
        return owner.second.partitions.contains(topic.name, one.index) && group_.membership->has(owner.first);
      });
    }
    if (state_.releasing(member_).contains(topic.name, one.index)) return true;
    const bool may_have_had_it = may_have_moved_ && group_.membership->is_subscribed_to(topic.name);
    if (seek == nullptr && !state_.is_paused(topic.name, one.index) && !may_have_had_it) return false;
    if (!held_) held_ = held_by(group_, member_);
    return *held_ && !(*held_)->contains(topic.name, one.index);
  }

 private:
  // Whether the member may have had other partitions in this same generation, before it was drained or lost its
  // session.
  bool may_have_moved() const {
    const auto check = [&](const auto* member, const auto& instance_of) {
      if (member == nullptr) return false;
      const Seat* seat = state_.find_seat(seat_key(member_, instance_of(*member)));
      return member->drained || (seat != nullptr && seat->state() != Seat::State::held);
    };
    if (const ClassicGroup* classic = group_.classic())
      return check(classic->members().find(member_), [](const auto& member) { return member.instance; });
    return check(group_.consumers()->find(member_), [](const auto& member) { return member.about.instance; });
  }

  const StepContext& step_;
  const Group& group_;
  const MemberId& member_;
  const SteeringState& state_ = *group_.steering;
  const bool may_have_moved_ = may_have_moved();
  std::optional<std::optional<PartitionSet>> held_;  // once it has been needed
};

}  // namespace

void drop_late_entries(StepContext& step, Group& group, const OffsetCommitRequest& request,
                       CommitEntries<OffsetCommitRequest>& entries) {
  if (request.member.empty()) return;  // a tool's, to a group without members
  LateCommitCheck is_late(step, group, request.member);
  SuspectCommit ignored(step, group);
  const auto drop = [&](const CommitEntry<OffsetCommitRequest>& entry) {
    const bool late = is_late(*entry.topic, *entry.partition);
    if (late) ignored.add(*entry.topic, *entry.partition);
    return late;
  };
  entries.erase(std::ranges::remove_if(entries, drop).begin(), entries.end());
  ignored.report(History::Kind::ignored, "it came after a reset, a skip or a pause, or from a former owner");
}

bool is_late(const StepContext& step, const Group& group, const TxnOffsetCommitRequest& request,
             const TxnOffsetCommitResponse& response) {
  if (request.member.empty() && !group.has_members()) return false;
  LateCommitCheck check(step, group, request.member);
  bool late = false;
  // Some producers send the positions of all partitions that their consumer has ever had.
  each_undecided(request, response, [&](const auto& topic, const auto& one, Error) {
    late = late || (check(topic, one) && !changes_nothing(group, topic, one));
  });
  return late;
}

}  // namespace dogear::groups
