#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "protocol/messages/group_admin.h"
#include "protocol/messages/membership.h"
#include "proxy/groups/classic/classic_members.h"
#include "proxy/groups/turn.h"
#include "storage/classic_group_record.h"

namespace dogear::groups {

// One group's membership under the classic protocol.
//
//   Empty --join--> Preparing --all rejoined, or time is up--> Completing --leader's sync--> Stable
//
// A change of members takes Completing and Stable back to Preparing, which ends in Empty if nobody is left. As in
// Kafka, only Stable and Empty are stored, so a crash during a rebalance returns the group to the generation before.
class ClassicGroup {
 public:
  enum class State { empty, preparing_rebalance, completing_rebalance, stable };

  ClassicGroup(GroupId id, Timestamp created) : id_(std::move(id)), state_time_(created) {}

  // Members' sessions do not run until `start_sessions`, which also gives a rebalance under way its whole time again.
  ClassicGroup(GroupId id, const storage::ClassicGroupRecord& record);
  void start_sessions(Turn& turn);

  // For a consumer group that becomes classic. `carry_on` must follow; `rebalance` is why, or empty if it need not.
  ClassicGroup(GroupId id, Generation generation, ClassicMembers members, Timestamp now);
  void carry_on(Turn& turn, std::string_view rebalance);

  void join(Turn& turn, protocol::JoinGroupRequest request, const Joiner& joiner);
  void sync(Turn& turn, protocol::SyncGroupRequest request, RequestId id);
  Error heartbeat(Turn& turn, const protocol::HeartbeatRequest& request);
  protocol::LeaveGroupResponse leave(Turn& turn, const protocol::LeaveGroupRequest& request, std::string_view how);

  // Whether this member may commit offsets now. An accepted commit counts as a heartbeat.
  Error admit_commit(Turn& turn, Generation generation, const MemberId& id, const std::optional<InstanceId>& instance);

  // A transaction may commit in any state, and without naming a member.
  Error admit_transaction(Generation generation, const MemberId& id, const std::optional<InstanceId>& instance) const;

  // `tick` must be called no later than `wake`. Calling it early does no harm.
  Instant wake() const { return wake_; }
  void tick(Turn& turn);

  void store(Turn& turn) const;
  void erase(Turn& turn) const;

  // For moving the group. While joins are held no rebalance completes, so no member is given partitions.
  void ask_to_rejoin(Turn& turn, std::string_view reason);
  void hold_joins() { held_ = true; }
  void resume_joins(Turn& turn);
  bool all_have_joined() const { return members_.joined() == members_.size(); }
  void dismiss_members(Turn& turn);
  void turn_away_requests(Turn& turn);  // those that wait are told to rejoin

  const GroupId& id() const { return id_; }
  size_t size() const { return members_.size(); }
  const ClassicMembers& members() const { return members_; }
  Generation generation() const { return generation_; }
  const std::optional<std::string>& protocol() const { return protocol_; }
  State state() const { return state_; }
  std::string_view state_name() const;
  Timestamp state_time() const { return state_time_; }
  const std::string& protocol_type() const { return protocol_type_; }
  protocol::DescribeGroupsResponse::Group describe() const;

  // As of the current generation. Consumers whose subscriptions cannot be read count as subscribed to everything.
  bool knows_subscriptions() const { return subscribed_.has_value(); }
  bool is_subscribed_to(const std::string& topic) const;

 private:
  using Member = ClassicMembers::Member;

  // The first rebalance of an empty group lasts while newcomers keep arriving, so that they share one.
  struct InitialDelay {
    std::chrono::milliseconds current{};
    std::chrono::milliseconds remaining{};
    bool member_added = false;
  };

  // classic_join.cpp: from a JoinGroup to its reply.
  bool has_room_for(const Turn& turn, const MemberId& id);
  bool can_store(const protocol::JoinGroupRequest& request, const Joiner& joiner);
  bool forget_pending(const MemberId& id);
  bool accepts_protocols(const protocol::JoinGroupRequest& request) const;
  void join_without_id(Turn& turn, protocol::JoinGroupRequest request, const Joiner& joiner);
  void join_with_id(Turn& turn, protocol::JoinGroupRequest request, const Joiner& joiner);
  void add_member(Turn& turn, protocol::JoinGroupRequest request, const Joiner& joiner);
  void replace_static_member(Turn& turn, Member& member, protocol::JoinGroupRequest request, const Joiner& joiner);
  void park_join(Turn& turn, Member& member, protocol::JoinGroupRequest& request, RequestId id);
  void answer_join(Turn& turn, Member& member, protocol::JoinGroupResponse response);
  protocol::JoinGroupResponse current_generation(const Member& member) const;
  void rebalance(Turn& turn, std::string_view reason, const Member* cause = nullptr);
  void complete_join_if_all_joined(Turn& turn);
  void join_time_is_up(Turn& turn);
  void complete_join(Turn& turn);
  bool elect_joined_leader();

  // classic_group.cpp
  Error validate(Generation generation, const MemberId& id, const std::optional<InstanceId>& instance) const;
  bool can_store(const std::vector<protocol::SyncGroupRequest::Assignment>& assignments) const;
  void assign(Turn& turn, std::vector<protocol::SyncGroupRequest::Assignment> assignments);
  void answer_sync(Turn& turn, Member& member, Error error);
  Error leave_one(Turn& turn, const protocol::LeaveGroupRequest::Member& leaver, std::string_view how);
  void remove(Turn& turn, Member& member, std::string_view reason, Note::Role role = Note::Role::expulsion);
  void expire_sessions(Turn& turn);
  void sync_time_is_up(Turn& turn);
  void restart_session(const Turn& turn, Member& member);
  void enter(const Turn& turn, State state);
  void read_subscriptions();
  void note(Turn& turn, std::string text) const;
  Instant deadline_in(const Turn& turn, std::chrono::milliseconds delay);

  GroupId id_;
  State state_ = State::empty;
  Timestamp state_time_;
  Generation generation_ = 0;
  std::string protocol_type_;  // empty until somebody has joined
  std::optional<std::string> protocol_;
  std::optional<MemberId> leader_;
  ClassicMembers members_;
  std::map<MemberId, Instant> pending_;  // ids that were handed out, until when they may be used
  size_t pending_bytes_ = 0;
  std::optional<std::set<std::string>> subscribed_;
  std::optional<InitialDelay> initial_delay_;
  MemberId last_to_join_;
  bool held_ = false;
  Instant join_deadline_ = never;
  Instant sync_deadline_ = never;
  Instant wake_ = never;
};

}  // namespace dogear::groups
