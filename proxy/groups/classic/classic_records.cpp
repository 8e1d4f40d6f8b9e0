// The part of ClassicGroup that stores it, and reads it back.
#include "proxy/groups/classic/classic_group.h"
#include "storage/records/key_value.h"

namespace dogear::groups {

namespace {

// Storing a whole group for each change to one member would make a rolling restart quadratic. So such a change gets a
// record of its own, until the group is next stored whole. Up to this size that saves little.
constexpr size_t small_group = 32;

}  // namespace

ClassicGroup::ClassicGroup(GroupId id, const storage::ClassicGroupRecord& record)
    : id_(std::move(id)),
      state_(record.members.empty() ? State::empty : State::stable),
      state_time_(record.state_time),
      generation_(record.generation),
      protocol_type_(record.protocol_type),
      protocol_(record.protocol),
      leader_(record.leader) {
  for (const auto& stored : record.members) load(stored);
  read_subscriptions();
  look_for_assignors_data();
}

void ClassicGroup::load(const storage::ClassicGroupRecord::Member& stored) {
  Member& member = members_.add(stored.id, stored.instance);
  member.client_id = stored.client_id;
  member.client_host = stored.client_host;
  member.session_timeout = stored.session_timeout;
  member.rebalance_timeout = stored.rebalance_timeout;
  member.assignment = stored.assignment;
  members_.set_protocols(member, {{protocol_.value_or(""), stored.subscription}});
}

storage::ClassicGroupRecord::Member ClassicGroup::record_of(const Member& member) const {
  return {member.id,
          member.instance,
          member.client_id,
          member.client_host,
          member.rebalance_timeout,
          member.session_timeout,
          member.metadata(protocol_.value_or("")),
          member.assignment};
}

void ClassicGroup::store(StepContext& step) {
  erase_member_records(step);
  storage::ClassicGroupRecord record{protocol_type_, generation_, protocol_, leader_, state_time_};
  for (const auto& [id, member] : members_) record.members.push_back(record_of(member));
  storage::add_value(step.effects.change, record, id_);
}

void ClassicGroup::store_restarted(StepContext& step, const Member& member) {
  using Record = storage::RestartedMemberRecord;
  if (members_.size() <= small_group || step.record_level < Record::level || !amended_.empty()) return store(step);
  restarted_.insert(*member.instance);
  const Record record{member.id, member.rebalance_timeout, member.session_timeout, member.metadata(*protocol_)};
  storage::add_value(step.effects.change, record, id_, *member.instance);
}

void ClassicGroup::store_amended(StepContext& step, const MemberId& id) {
  if (amended_.size() > members_.size() + small_group) return store(step);
  amended_.insert(id);
  const Member* member = members_.find(id);
  const storage::AmendedMemberRecord record{member != nullptr ? std::optional{record_of(*member)} : std::nullopt};
  storage::add_value(step.effects.change, record, id_, id);
}

void ClassicGroup::apply(const InstanceId& instance, const storage::RestartedMemberRecord& record) {
  restarted_.insert(instance);
  Member* member = members_.find(instance);
  if (member == nullptr) return;
  if (leader_ == member->id) leader_ = record.id;
  members_.rename(*member, record.id);
  member->rebalance_timeout = record.rebalance_timeout;
  member->session_timeout = record.session_timeout;
  members_.set_protocols(*member, {{protocol_.value_or(""), record.subscription}});
}

// All the members are removed before any is added, since an instance id may have passed from one to another.
void ClassicGroup::apply(const std::map<MemberId, storage::AmendedMemberRecord>& amended) {
  for (const auto& [id, record] : amended) {
    amended_.insert(id);
    if (Member* member = members_.find(id)) members_.remove(*member);
  }
  for (const auto& [id, record] : amended) {
    if (record.member) load(*record.member);
  }
}

void ClassicGroup::erase_member_records(StepContext& step) {
  for (const InstanceId& instance : std::exchange(restarted_, {}))
    storage::add_tombstone<storage::RestartedMemberRecord>(step.effects.change, id_, instance);
  for (const MemberId& id : std::exchange(amended_, {}))
    storage::add_tombstone<storage::AmendedMemberRecord>(step.effects.change, id_, id);
}

void ClassicGroup::erase(StepContext& step) {
  erase_member_records(step);
  storage::add_tombstone<storage::ClassicGroupRecord>(step.effects.change, id_);
}

}  // namespace dogear::groups
