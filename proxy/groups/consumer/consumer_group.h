// In these corners of a rebalance the answers differ from Kafka's, harmlessly:
//   - The waiting SyncGroup of a member that is removed is answered, which Kafka never does.
//   - Upgrading a classic group that is rebalancing takes one more epoch. Kafka sometimes fails to do it at all.
//   - A reconciling group that turns classic always rebalances, and its members are described with what they hold.
//     Kafka may call it stable, and describes them with their targets.
//   - While a member subscribes to nothing, the others keep getting partitions. Kafka may assign them nothing.
//   - A member that joins again under another instance id keeps its assignment. Kafka forgets it.
//   - When a classic member with an unknown id tries to join an empty group, Kafka hides the group and its offsets
//     until it is next written to. dogear goes on showing them.
#pragma once

#include <expected>
#include <map>
#include <optional>

#include <absl/container/flat_hash_map.h>

#include "proxy/groups/common/counts.h"
#include "proxy/groups/consumer/current_assignment.h"
#include "proxy/groups/consumer/subscriptions.h"
#include "storage/records/record_types.h"

namespace dogear::groups {

struct ConsumerMember {
  MemberId id;
  storage::ConsumerMemberRecord about;
  Partitions target;
  CurrentAssignment assignment;

  // Not stored. The member is removed when one of them passes.
  Instant session_deadline = never;
  Instant revoke_deadline = never;
  Instant rejoin_deadline = never;  // these two are for classic members
  Instant sync_deadline = never;
  bool must_revoke_all = false;  // it must give up all its partitions, and then gets them again
  bool drained = false;          // so the assignor leaves it out
  Partitions withheld;           // the part of its target that it may not have; ../steering sets these two

  storage::Participant participant() const { return {id, about.client_id, about.client_host}; }
  bool classic() const { return about.classic() != nullptr; }
};

// One group's membership under the consumer protocol (KIP-848). There are three epochs:
//
//   the group's   rises when members, subscriptions or topics change
//   the target's  catches up with it when an assignor has given each member a target
//   a member's    catches up with that when the member has given up what is not in its target
//
// Every change is stored, so a restart moves no partition. The requests that drive it are in
// ../membership/consumer_heartbeat.h, and for classic members in ../membership/protocol_upgrade.h.
class ConsumerGroup {
 public:
  using Member = ConsumerMember;
  using Members = std::map<MemberId, Member>;

  explicit ConsumerGroup(GroupId id) : id_(id), subscriptions_(std::move(id)) {}

  // Recovery: `apply` each record, then `start_sessions`.
  void apply(const storage::Stored<storage::GroupEpochRecord>& stored);
  void apply(const storage::Stored<storage::TargetEpochRecord>& stored);
  void apply(const storage::Stored<storage::ResolvedRegexRecord, storage::RegexKey>& stored);
  void apply(const storage::Stored<storage::GroupTopicRecord, storage::TopicKey>& stored);
  void apply(const storage::Stored<storage::ConsumerMemberRecord, storage::MemberKey>& stored);
  void apply(const storage::Stored<storage::TargetAssignmentRecord, storage::MemberKey>& stored);
  void apply(const storage::Stored<storage::CurrentAssignmentRecord, storage::MemberKey>& stored);
  void start_sessions(StepContext& step);

  // A group that is new, or takes over from another kind: `begin`, then `restore` each member.
  void begin(StepContext& step, int32_t epoch);
  void restore(StepContext& step, const Member& member);
  void erase(StepContext& step) const;

  const GroupId& id() const { return id_; }
  int32_t epoch() const { return epoch_; }
  std::optional<Timestamp> emptied() const { return emptied_; }  // of a group that has no members
  int32_t target_epoch() const { return target_.epoch; }
  const Members& members() const { return members_; }
  size_t classic_members() const { return classic_members_; }
  bool all_classic_members_support(const std::string& protocol) const;
  Member* find(const MemberId& id);
  const Member* find(const MemberId& id) const;
  Member* find(const InstanceId& instance);
  Subscriptions& subscriptions() { return subscriptions_; }
  const Subscriptions& subscriptions() const { return subscriptions_; }
  bool has_room_for(const StepContext& step, const MemberId& id, const std::optional<InstanceId>& instance) const;

  // Whether `update` would keep the group within the limits of sizes.h.
  bool can_store(const MemberId& id, const storage::ConsumerMemberRecord& about,
                 const MetadataSnapshot& snapshot) const;
  size_t bytes() const { return member_bytes_ + subscriptions_.bytes(); }

  // The member that a request names, or why there is none.
  std::expected<Member*, Error> identify(const MemberId& id, const std::optional<InstanceId>& instance);

  // The steps of a member's request, in order. `enrol` finds or adds the member, in place of the instance's last one.
  MetadataQuery query(const StepContext& step, const MemberId& id, const storage::ConsumerMemberRecord& about) const;
  Member& enrol(StepContext& step, const MemberId& id, const std::optional<InstanceId>& instance);
  enum class Admission { by_rebalance, in_this_epoch };  // of a newcomer
  void update(StepContext& step, Member& member, storage::ConsumerMemberRecord about, const MetadataSnapshot& snapshot,
              Admission admission = Admission::by_rebalance);
  void assign_if_due(StepContext& step);
  void reconcile(StepContext& step, Member& member, const std::optional<Partitions>& owned);
  void restart_session(const StepContext& step, Member& member);

  void write_target(StepContext& step, Member& member, Partitions target);  // also for a seat that it takes

  // Whether `reconcile` has something for the member, if it owns what it was last given.
  bool has_change_for(const Member& member) const;

  // After removing members, the caller either calls `advance_epoch` or makes the group classic. `depart` returns false
  // if neither is needed, because the member keeps its seat.
  using KeepsSeat = std::function<bool(const Member&)>;
  bool depart(StepContext& step, Member& member, std::string_view reason, GroupEvent::Role role,
              const KeepsSeat& keeps_seat);
  void remove(StepContext& step, Member& member, std::string_view reason,
              GroupEvent::Role role = GroupEvent::Role::departure);
  void advance_epoch(StepContext& step, std::string_view reason, const Member* cause = nullptr);
  void leave_temporarily(StepContext& step,
                         Member& member);  // a static member, which keeps its partitions for a session

  // `remove_overdue` must be called no later than `wake`, and gives what `depart` does.
  Instant wake() const { return wake_; }
  bool remove_overdue(StepContext& step, const KeepsSeat& keeps_seat);
  Instant deadline_in(const StepContext& step, std::chrono::milliseconds delay);

  // While it is held, members give up all their partitions and get none. That is not stored.
  void hold(bool held) { held_ = held; }
  bool held() const { return held_; }
  bool owns_nothing() const;
  void revoke_all();

  // The group's settings on the cluster are read by dogear's own client, for many groups at once. They are also read on
  // a member's connection, if it has the right: when it joins, and whenever the own client has not done so lately.
  Instant own_reading_due() const { return own_reading_due_; }
  void configure(StepContext& step, const GroupSettings& settings);
  void note_unread_settings(const StepContext& step, Error error);
  std::chrono::milliseconds heartbeat_interval(const StepContext& step, bool expects_change) const;

  bool is_reconciled(const Member& member) const;
  std::string_view state_name() const;
  std::string_view assignor_name(const Settings& settings) const;
  protocol::ConsumerGroupDescribeResponse::Group describe(const Settings& settings) const;

 private:
  // consumer_records.cpp: all that changes stored state. The first three write no record.
  void set_about(Member& member, storage::ConsumerMemberRecord about);
  void set_assignment(Member& member, CurrentAssignment assignment);
  void forget(Member& member);
  void write_about(StepContext& step, Member& member, storage::ConsumerMemberRecord about);
  void write_assignment(StepContext& step, Member& member, CurrentAssignment assignment);
  void write_target_epoch(StepContext& step, storage::TargetEpochRecord record);
  void write_epoch(StepContext& step, int32_t epoch);
  void write_tombstones(StepContext& step, const MemberId& id) const;
  void count(const storage::ConsumerMemberRecord& about, int change);
  Member& member_for(const MemberId& id);
  Member* member_or_forget(const storage::MemberKey& key, std::optional<std::string_view> value);
  size_t key_bytes(const MemberId& id) const { return 3 * (id_.text.size() + id.text.size()); }  // of its records

  // consumer_targets.cpp
  void assign(StepContext& step);
  CurrentAssignment next_assignment(const Member& member, const std::optional<Partitions>& owned) const;
  void replace_guessed_ids(StepContext& step, const MetadataSnapshot& snapshot);

  void note(StepContext& step, std::string text) const { step.effects.events.push_back({id_, std::move(text)}); }

  GroupId id_;
  int32_t epoch_ = 0;
  std::optional<Timestamp> emptied_;
  storage::TargetEpochRecord target_;
  Members members_;
  Subscriptions subscriptions_;

  // These follow from the members.
  std::map<InstanceId, MemberId> by_instance_;
  absl::flat_hash_map<Partition, int> owner_counts_;  // one each, except halfway through a replay
  std::map<std::string, size_t> assignor_votes_;
  ProtocolSupport classic_support_;
  size_t classic_members_ = 0;
  size_t member_bytes_ = 0;

  GroupSettings settings_;
  Instant settings_due_;  // for a member to read
  Instant own_reading_due_;
  bool settings_denied_ = false;
  bool held_ = false;
  Instant wake_ = never;
};

}  // namespace dogear::groups
