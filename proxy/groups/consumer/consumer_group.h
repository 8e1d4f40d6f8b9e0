#pragma once

#include <expected>
#include <map>
#include <optional>

#include <absl/container/flat_hash_map.h>

#include "proxy/groups/consumer/standing.h"
#include "proxy/groups/consumer/subscriptions.h"
#include "proxy/groups/counts.h"

namespace dogear::groups {

struct ConsumerMember {
  MemberId id;
  storage::ConsumerMemberRecord about;
  Partitions target;
  Standing standing;

  // Not stored. The member is removed when one of them passes.
  Instant session_deadline = never;
  Instant revoke_deadline = never;
  Instant rejoin_deadline = never;  // these two are for classic members
  Instant sync_deadline = never;
  bool must_let_go = false;  // of all its partitions, before it gets them again

  storage::Participant participant() const { return {id, about.client_id, about.client_host}; }
  bool classic() const { return about.classic() != nullptr; }
};

// One group's membership under the consumer protocol (KIP-848). There are three epochs:
//
//   the group's   rises when members, subscriptions or topics change
//   the target's  catches up with it when an assignor has given each member a target
//   a member's    catches up with that when the member has given up what is not in its target
//
// Every change is stored, so a restart moves no partition. The requests that drive it are in heartbeat.h, and for
// classic members in ../migration.h.
class ConsumerGroup {
 public:
  using Member = ConsumerMember;
  using Members = std::map<MemberId, Member>;

  explicit ConsumerGroup(GroupId id) : id_(id), subscriptions_(std::move(id)) {}

  // Recovery: `apply` each record, whose key has been read up to the group; then `start_sessions`.
  static bool has_key_type(int16_t type);
  void apply(int16_t type, protocol::Reader& key, std::optional<std::string_view> value);
  void start_sessions(Turn& turn);

  // A group that is new, or takes over from another kind: `begin`, then `restore` each member.
  void begin(Turn& turn, int32_t epoch);
  void restore(Turn& turn, const Member& member);
  void erase(Turn& turn) const;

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
  bool has_room_for(const Turn& turn, const MemberId& id, const std::optional<InstanceId>& instance) const;

  // Whether `update` would keep the group within the limits of sizes.h.
  bool can_store(const MemberId& id, const storage::ConsumerMemberRecord& about, const Findings& findings) const;
  size_t bytes() const { return member_bytes_ + subscriptions_.bytes(); }

  // The member that a request names, or why there is none.
  std::expected<Member*, Error> identify(const MemberId& id, const std::optional<InstanceId>& instance);

  // The steps of a member's request, in order. `enrol` finds or adds the member, in place of the instance's last one.
  Questions questions(const Turn& turn, const MemberId& id, const storage::ConsumerMemberRecord& about) const;
  Member& enrol(Turn& turn, const MemberId& id, const std::optional<InstanceId>& instance);
  void update(Turn& turn, Member& member, storage::ConsumerMemberRecord about, const Findings& findings);
  void assign_if_due(Turn& turn);
  void reconcile(Turn& turn, Member& member, const std::optional<Partitions>& owned);
  void restart_session(const Turn& turn, Member& member);

  // Whether `reconcile` has something for the member, if it owns what it was last given.
  bool has_news_for(const Member& member) const;

  // After removing members the caller either calls `advance_epoch` or makes the group classic.
  void remove(Turn& turn, Member& member, std::string_view reason, Note::Role role = Note::Role::departure);
  void advance_epoch(Turn& turn, std::string_view reason, const Member* cause = nullptr);
  void step_away(Turn& turn, Member& member);  // a static member, which keeps its partitions for a session

  // `remove_overdue` must be called no later than `wake`, and says whether it removed anybody.
  Instant wake() const { return wake_; }
  bool remove_overdue(Turn& turn);
  Instant deadline_in(const Turn& turn, std::chrono::milliseconds delay);

  // While it is held, members give up all their partitions and get none. That is not stored.
  void hold(bool held) { held_ = held; }
  bool held() const { return held_; }
  bool owns_nothing() const;
  void take_back_all();

  // dogear's own client reads the group's own settings while no member has: after a restart, or if they may not.
  bool needs_settings() const { return (settings_denied_ || settings_due_ == Instant{}) && !members_.empty(); }
  void configure(Turn& turn, const GroupSettings& settings);
  std::chrono::milliseconds heartbeat_interval(const Turn& turn) const;

  bool is_reconciled(const Member& member) const;
  std::string_view state_name() const;
  std::string_view assignor_name(const Settings& settings) const;
  protocol::ConsumerGroupDescribeResponse::Group describe(const Settings& settings) const;

 private:
  // consumer_records.cpp: all that changes stored state. The first three only apply.
  void set_about(Member& member, storage::ConsumerMemberRecord about);
  void set_standing(Member& member, Standing standing);
  void forget(Member& member);
  void write_about(Turn& turn, Member& member, storage::ConsumerMemberRecord about);
  void write_standing(Turn& turn, Member& member, Standing standing);
  void write_target(Turn& turn, Member& member, Partitions target);
  void write_target_epoch(Turn& turn, storage::TargetEpochRecord record);
  void write_epoch(Turn& turn, int32_t epoch);
  void write_tombstones(Turn& turn, const MemberId& id) const;
  void count(const storage::ConsumerMemberRecord& about, int step);
  Member& member_for(const MemberId& id);
  size_t key_bytes(const MemberId& id) const { return 3 * (id_.text.size() + id.text.size()); }  // of its records

  // consumer_targets.cpp
  void assign(Turn& turn);
  Standing next_standing(const Member& member, const std::optional<Partitions>& owned) const;
  void replace_guessed_ids(Turn& turn, const Findings& findings);

  void note(Turn& turn, std::string text) const { turn.effects.notes.push_back({id_, std::move(text)}); }

  GroupId id_;
  int32_t epoch_ = 0;
  std::optional<Timestamp> emptied_;
  storage::TargetEpochRecord target_;
  Members members_;
  Subscriptions subscriptions_;

  // These follow from the members.
  std::map<InstanceId, MemberId> by_instance_;
  absl::flat_hash_map<Partition, int> holders_;  // one each, except halfway through a replay
  std::map<std::string, size_t> assignor_votes_;
  ProtocolSupport classic_support_;
  size_t classic_members_ = 0;
  size_t member_bytes_ = 0;

  GroupSettings settings_;
  Instant settings_due_;
  bool settings_denied_ = false;
  bool held_ = false;
  Instant wake_ = never;
};

}  // namespace dogear::groups
