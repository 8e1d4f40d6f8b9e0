// The part of ConsumerGroup that changes stored state, live and in recovery alike.
#include "proxy/groups/consumer/consumer_group.h"
#include "proxy/groups/counts.h"
#include "proxy/groups/sizes.h"
#include "storage/key_value.h"

namespace dogear::groups {

using namespace storage;

namespace {

template <class Value>
std::optional<Value> decoded(std::optional<std::string_view> value) {
  return value ? std::optional{decode_value<Value>(*value)} : std::nullopt;
}

}  // namespace

bool ConsumerGroup::has_key_type(int16_t type) {
  return type == GroupEpochRecord::key_type || type == ResolvedRegexRecord::key_type ||
         type == GroupTopicRecord::key_type ||
         (type >= ConsumerMemberRecord::key_type && type <= CurrentAssignmentRecord::key_type);
}

void ConsumerGroup::apply(int16_t type, protocol::Reader& key, std::optional<std::string_view> value) {
  if (type == GroupEpochRecord::key_type) {
    const GroupEpochRecord record = decoded<GroupEpochRecord>(value).value_or(GroupEpochRecord{});
    epoch_ = record.epoch;
    emptied_ = record.emptied;
  } else if (type == TargetEpochRecord::key_type) {
    target_ = decoded<TargetEpochRecord>(value).value_or(TargetEpochRecord{});
  } else if (type == ResolvedRegexRecord::key_type) {
    subscriptions_.apply(key.read<std::string>(), decoded<ResolvedRegexRecord>(value));
  } else if (type == GroupTopicRecord::key_type) {
    subscriptions_.apply(key.read<std::string>(), decoded<GroupTopicRecord>(value));
  } else if (const auto id = key.read<MemberId>(); !value) {
    if (Member* member = find(id)) forget(*member);  // a member's three records only ever go together
  } else if (type == ConsumerMemberRecord::key_type) {
    set_about(member_for(id), decode_value<ConsumerMemberRecord>(*value));
  } else if (type == TargetAssignmentRecord::key_type) {
    member_for(id).target = partitions_of(decode_value<TargetAssignmentRecord>(*value));
  } else {
    set_standing(member_for(id), standing_of(decode_value<CurrentAssignmentRecord>(*value)));
  }
}

void ConsumerGroup::begin(Turn& turn, int32_t epoch) {
  write_epoch(turn, epoch);
  write_target_epoch(turn, {epoch});
}

void ConsumerGroup::restore(Turn& turn, const Member& member) {
  Member& added = member_for(member.id);
  write_about(turn, added, member.about);
  write_target(turn, added, member.target);
  write_standing(turn, added, member.standing);
}

void ConsumerGroup::erase(Turn& turn) const {
  for (const auto& [id, member] : members_) write_tombstones(turn, id);
  subscriptions_.erase(turn);
  add_tombstone<TargetEpochRecord>(turn.effects.change, id_);
  add_tombstone<GroupEpochRecord>(turn.effects.change, id_);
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

void ConsumerGroup::count(const ConsumerMemberRecord& about, int step) {
  subscriptions_.count(about, step);
  if (about.assignor) adjust(assignor_votes_, *about.assignor, step);
  if (about.classic() == nullptr) return;
  classic_members_ += step;
  classic_support_.count(about.classic()->protocols, step);
}

void ConsumerGroup::set_standing(Member& member, Standing standing) {
  const auto count_holdings = [&](int step) {
    for (const auto& [one, epoch] : member.standing.assigned) adjust(holders_, one, step);
    for (const auto& [one, epoch] : member.standing.revoking) adjust(holders_, one, step);
  };
  count_holdings(-1);
  member.standing = std::move(standing);
  count_holdings(+1);
}

void ConsumerGroup::forget(Member& member) {
  set_about(member, {});
  set_standing(member, {});
  member_bytes_ -= key_bytes(member.id);
  members_.erase(members_.find(member.id));
}

void ConsumerGroup::write_about(Turn& turn, Member& member, ConsumerMemberRecord about) {
  add_value(turn.effects.change, about, id_, member.id);
  set_about(member, std::move(about));
}

void ConsumerGroup::write_standing(Turn& turn, Member& member, Standing standing) {
  add_value(turn.effects.change, record_of(standing), id_, member.id);
  set_standing(member, std::move(standing));
}

void ConsumerGroup::write_target(Turn& turn, Member& member, Partitions target) {
  add_value(turn.effects.change, record_of(target), id_, member.id);
  member.target = std::move(target);
}

void ConsumerGroup::write_target_epoch(Turn& turn, TargetEpochRecord record) {
  add_value(turn.effects.change, record, id_);
  target_ = record;
}

void ConsumerGroup::write_epoch(Turn& turn, int32_t epoch) {
  epoch_ = epoch;
  emptied_ = members_.empty() ? std::optional{turn.wall_clock} : std::nullopt;
  add_value(turn.effects.change, GroupEpochRecord{epoch_, emptied_}, id_);
}

void ConsumerGroup::write_tombstones(Turn& turn, const MemberId& id) const {
  add_tombstone<CurrentAssignmentRecord>(turn.effects.change, id_, id);
  add_tombstone<TargetAssignmentRecord>(turn.effects.change, id_, id);
  add_tombstone<ConsumerMemberRecord>(turn.effects.change, id_, id);
}

}  // namespace dogear::groups
