// The part of ConsumerGroup that changes stored state, live and in recovery alike.
#include "proxy/groups/common/counts.h"
#include "proxy/groups/common/sizes.h"
#include "proxy/groups/consumer/consumer_group.h"
#include "storage/records/key_value.h"

namespace dogear::groups {

using namespace storage;

void ConsumerGroup::apply(const Stored<GroupEpochRecord>& stored) {
  const GroupEpochRecord record = stored.value().value_or(GroupEpochRecord{});
  epoch_ = record.epoch;
  emptied_ = record.emptied;
}

void ConsumerGroup::apply(const Stored<TargetEpochRecord>& stored) {
  target_ = stored.value().value_or(TargetEpochRecord{});
}

void ConsumerGroup::apply(const Stored<ResolvedRegexRecord, RegexKey>& stored) {
  subscriptions_.apply(std::string(stored.key.regex), stored.value());
}

void ConsumerGroup::apply(const Stored<GroupTopicRecord, TopicKey>& stored) {
  subscriptions_.apply(std::string(stored.key.topic), stored.value());
}

void ConsumerGroup::apply(const Stored<ConsumerMemberRecord, MemberKey>& stored) {
  if (Member* member = member_or_forget(stored.key, stored.bytes)) set_about(*member, *stored.value());
}

void ConsumerGroup::apply(const Stored<TargetAssignmentRecord, MemberKey>& stored) {
  if (Member* member = member_or_forget(stored.key, stored.bytes)) member->target = partitions_of(*stored.value());
}

void ConsumerGroup::apply(const Stored<CurrentAssignmentRecord, MemberKey>& stored) {
  if (Member* member = member_or_forget(stored.key, stored.bytes))
    set_assignment(*member, assignment_of(*stored.value()));
}

// A member's three records are only ever deleted together, so the first tombstone removes the member.
ConsumerMember* ConsumerGroup::member_or_forget(const MemberKey& key, std::optional<std::string_view> value) {
  if (value) return &member_for(key.member);
  if (Member* member = find(key.member)) forget(*member);
  return nullptr;
}

void ConsumerGroup::begin(StepContext& step, int32_t epoch) {
  write_epoch(step, epoch);
  write_target_epoch(step, {epoch});
}

void ConsumerGroup::restore(StepContext& step, const Member& member) {
  Member& added = member_for(member.id);
  write_about(step, added, member.about);
  write_target(step, added, member.target);
  write_assignment(step, added, member.assignment);
}

void ConsumerGroup::erase(StepContext& step) const {
  for (const auto& [id, member] : members_) write_tombstones(step, id);
  subscriptions_.erase(step);
  add_tombstone<TargetEpochRecord>(step.effects.change, id_);
  add_tombstone<GroupEpochRecord>(step.effects.change, id_);
}

ConsumerMember& ConsumerGroup::member_for(const MemberId& id) {
  const auto [member, is_new] = members_.try_emplace(id, id);
  if (is_new) member_bytes_ += key_bytes(id);
  return member->second;
}

void ConsumerGroup::set_about(Member& member, ConsumerMemberRecord about) {
  count(member.about, -1);
  if (member.about.instance) by_instance_.erase(*member.about.instance);
  member_bytes_ = member_bytes_ - bytes_of(member.about) + bytes_of(about);
  member.about = std::move(about);
  if (member.about.instance) by_instance_[*member.about.instance] = member.id;
  count(member.about, +1);
}

void ConsumerGroup::count(const ConsumerMemberRecord& about, int change) {
  subscriptions_.count(about, change);
  if (about.assignor) adjust(assignor_votes_, *about.assignor, change);
  if (about.classic() == nullptr) return;
  classic_members_ += change;
  classic_support_.count(about.classic()->protocols, change);
}

void ConsumerGroup::set_assignment(Member& member, CurrentAssignment assignment) {
  const auto count_holdings = [&](int change) {
    for (const auto& [one, epoch] : member.assignment.assigned) adjust(owner_counts_, one, change);
    for (const auto& [one, epoch] : member.assignment.revoking) adjust(owner_counts_, one, change);
  };
  count_holdings(-1);
  member.assignment = std::move(assignment);
  count_holdings(+1);
}

void ConsumerGroup::forget(Member& member) {
  set_about(member, {});
  set_assignment(member, {});
  member_bytes_ -= key_bytes(member.id);
  members_.erase(members_.find(member.id));
}

void ConsumerGroup::write_about(StepContext& step, Member& member, ConsumerMemberRecord about) {
  add_value(step.effects.change, about, id_, member.id);
  set_about(member, std::move(about));
}

void ConsumerGroup::write_assignment(StepContext& step, Member& member, CurrentAssignment assignment) {
  add_value(step.effects.change, record_of(assignment), id_, member.id);
  set_assignment(member, std::move(assignment));
}

void ConsumerGroup::write_target(StepContext& step, Member& member, Partitions target) {
  add_value(step.effects.change, record_of(target), id_, member.id);
  member.target = std::move(target);
}

void ConsumerGroup::write_target_epoch(StepContext& step, TargetEpochRecord record) {
  add_value(step.effects.change, record, id_);
  target_ = record;
}

void ConsumerGroup::write_epoch(StepContext& step, int32_t epoch) {
  epoch_ = epoch;
  emptied_ = members_.empty() ? std::optional{step.wall_clock} : std::nullopt;
  add_value(step.effects.change, GroupEpochRecord{epoch_, emptied_}, id_);
}

void ConsumerGroup::write_tombstones(StepContext& step, const MemberId& id) const {
  add_tombstone<CurrentAssignmentRecord>(step.effects.change, id_, id);
  add_tombstone<TargetAssignmentRecord>(step.effects.change, id_, id);
  add_tombstone<ConsumerMemberRecord>(step.effects.change, id_, id);
}

}  // namespace dogear::groups
