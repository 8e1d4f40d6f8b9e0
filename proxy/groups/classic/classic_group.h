#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "protocol/messages/group_admin.h"
#include "protocol/messages/membership.h"
#include "proxy/groups/classic/classic_members.h"
#include "proxy/groups/common/step_context.h"
#include "storage/records/classic_group_record.h"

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

  using Member = ClassicMembers::Member;

  // The points at which ../steering may depart from Kafka's rules, to change one member without a rebalance.
  class Steering {
   public:
    // Called when a member joins or rejoins. If they return an assignment, the member gets it at once, as a follower in
    // the current generation. Null means that Kafka's rules apply.
    virtual std::optional<Bytes> on_arrival(Member& newcomer) = 0;
    virtual std::optional<Bytes> on_rejoin(const Member& member, const protocol::JoinGroupRequest& request) = 0;
    // Called when a static member restarts, which in Kafka too needs no rebalance. `before_restart` sees the member
    // with its old subscription, and returns a reason to rebalance anyway, or an empty string. `on_restart` returns the
    // new process's assignment.
    virtual std::string_view before_restart(Member& member, const Joiner& joiner) = 0;
    virtual Bytes on_restart(const Member& member) = 0;
    virtual bool is_calm() const = 0;
    virtual bool keeps_seat(const Member& leaver) = 0;  // if so, it leaves without a rebalance
    // May change the leader's assignments before they are stored. False if the leader must assign again.
    virtual bool edit(ClassicMembers& assigned) = 0;

   protected:
    ~Steering() = default;
  };

  ClassicGroup(GroupId id, Timestamp created) : id_(std::move(id)), state_time_(created) {}

  // Members' sessions do not run until `start_sessions`, which also gives a rebalance under way its whole time again.
  ClassicGroup(GroupId id, const storage::ClassicGroupRecord& record);
  void start_sessions(StepContext& step);

  // For a consumer group that becomes classic. `finish_downgrade` must follow, with the reason for a rebalance, or an
  // empty one if none is needed.
  ClassicGroup(GroupId id, Generation generation, ClassicMembers members, Timestamp now);
  void finish_downgrade(StepContext& step, std::string_view rebalance);

  void join(StepContext& step, protocol::JoinGroupRequest request, const Joiner& joiner, Steering& steering);
  void sync(StepContext& step, protocol::SyncGroupRequest request, RequestId id, Steering& steering);
  Error heartbeat(StepContext& step, const protocol::HeartbeatRequest& request);
  protocol::LeaveGroupResponse leave(StepContext& step, const protocol::LeaveGroupRequest& request,
                                     std::string_view how, Steering* steering);

  // Whether this member may commit offsets now. An accepted commit counts as a heartbeat.
  Error admit_commit(StepContext& step, Generation generation, const MemberId& id,
                     const std::optional<InstanceId>& instance);

  // A transaction may commit in any state, and without naming a member.
  Error admit_transaction(Generation generation, const MemberId& id, const std::optional<InstanceId>& instance) const;

  // `tick` must be called no later than `wake`. Calling it early does no harm.
  Instant wake() const { return wake_; }
  void tick(StepContext& step, Steering& steering);

  void restart_retention(StepContext& step);  // of an empty group, which runs from when it was last in use
  void store(StepContext& step);
  void erase(StepContext& step);
  // Recovery calls these three in this order.
  void apply(const InstanceId& instance, const storage::RestartedMemberRecord& record);
  void apply(const std::map<MemberId, storage::AmendedMemberRecord>& amended);
  void read_subscriptions();

  // For moving the group. While joins are held no rebalance completes, so no member is given partitions. The exception
  // is one in which cooperative members still own partitions, which only an assignment makes them give up.
  void ask_to_rejoin(StepContext& step, std::string_view reason);
  void hold_joins() { held_ = true; }
  void resume_joins(StepContext& step);
  bool all_have_joined() const { return members_.joined() == members_.size(); }
  void dismiss_members(StepContext& step);
  void turn_away_requests(StepContext& step);  // those that wait are told to rejoin

  // For steering.
  void mark_drained(const std::function<bool(const Member&)>& is_drained);
  Member* find(const MemberId& id) { return members_.find(id); }
  void set_client(Member& member, std::string client_id, std::string host);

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

  // Whether steering may edit the members' assignments. It may not if they carry an assignor's own data, which must
  // agree with the partitions: Kafka Streams and Faust crash otherwise. An empty group answers for its last members.
  bool takes_edited_assignments() const;

  // False once the leader has left, or has been answered as a follower. Nobody then watches the topics.
  bool has_leader() const { return leader_ && members_.find(*leader_) != nullptr; }
  bool is_leader(const MemberId& id) const { return leader_ == id; }

  // As of the current generation. Consumers whose subscriptions cannot be read count as subscribed to everything.
  bool knows_subscriptions() const { return subscribed_.has_value(); }
  bool is_subscribed_to(const std::string& topic) const;

 private:
  // The first rebalance of an empty group lasts while newcomers keep arriving, so that they share one.
  struct InitialDelay {
    std::chrono::milliseconds current{};
    std::chrono::milliseconds remaining{};
    bool member_added = false;
  };

  // classic_join.cpp: from a JoinGroup to its reply.
  bool has_room_for(const StepContext& step, const MemberId& id);
  bool can_store(const protocol::JoinGroupRequest& request, const Joiner& joiner);
  bool forget_pending(const MemberId& id);
  bool accepts_protocols(const protocol::JoinGroupRequest& request) const;
  void join_without_id(StepContext& step, protocol::JoinGroupRequest request, const Joiner& joiner, Steering& steering);
  void join_with_id(StepContext& step, protocol::JoinGroupRequest request, const Joiner& joiner, Steering& steering);
  void add_member(StepContext& step, protocol::JoinGroupRequest request, const Joiner& joiner, Steering& steering);
  void replace_static_member(StepContext& step, Member& member, protocol::JoinGroupRequest request,
                             const Joiner& joiner, Steering& steering);
  void answer_as_follower(StepContext& step, Member& member, Bytes assignment);
  void park_join(StepContext& step, Member& member, protocol::JoinGroupRequest& request, RequestId id);
  void answer_join(StepContext& step, Member& member, protocol::JoinGroupResponse response);
  protocol::JoinGroupResponse current_generation(const Member& member) const;
  void rebalance(StepContext& step, std::string_view reason, const Member* cause = nullptr);
  void complete_join_if_all_joined(StepContext& step);
  void join_time_is_up(StepContext& step);
  void complete_join(StepContext& step);
  bool elect_joined_leader();
  bool members_own_partitions() const;

  // classic_group.cpp
  Error validate(Generation generation, const MemberId& id, const std::optional<InstanceId>& instance) const;
  bool can_store(const std::vector<protocol::SyncGroupRequest::Assignment>& assignments) const;
  void assign(StepContext& step, std::vector<protocol::SyncGroupRequest::Assignment> assignments, Steering& steering);
  void answer_sync(StepContext& step, Member& member, Error error);
  bool depart(StepContext& step, Member& member, std::string_view reason, GroupEvent::Role role, Steering* steering);
  void remove(StepContext& step, Member& member, std::string_view reason,
              GroupEvent::Role role = GroupEvent::Role::expulsion);
  void expire_sessions(StepContext& step, Steering& steering);
  void look_for_assignors_data();
  void sync_time_is_up(StepContext& step);
  void restart_session(const StepContext& step, Member& member);
  void enter(const StepContext& step, State state);
  void note(StepContext& step, std::string text) const;
  Instant deadline_in(const StepContext& step, std::chrono::milliseconds delay);

  // classic_records.cpp
  void load(const storage::ClassicGroupRecord::Member& stored);
  storage::ClassicGroupRecord::Member record_of(const Member& member) const;
  void store_restarted(StepContext& step, const Member& member);
  void store_amended(StepContext& step, const MemberId& id);
  void erase_member_records(StepContext& step);

  GroupId id_;
  State state_ = State::empty;
  Timestamp state_time_;
  Generation generation_ = 0;
  std::string protocol_type_;  // empty until somebody has joined
  std::optional<std::string> protocol_;
  std::optional<MemberId> leader_;
  ClassicMembers members_;
  std::set<InstanceId> restarted_;       // members that have a RestartedMemberRecord
  std::set<MemberId> amended_;           // members that have an AmendedMemberRecord
  std::map<MemberId, Instant> pending_;  // ids that were handed out, until when they may be used
  size_t pending_bytes_ = 0;
  std::optional<std::set<std::string>> subscribed_;
  std::optional<InitialDelay> initial_delay_;
  MemberId last_to_join_;
  bool has_assignors_data_ = false;
  bool held_ = false;
  bool revoked_ = false;  // the one rebalance that may complete while joins are held has done so
  Instant join_deadline_ = never;
  Instant sync_deadline_ = never;
  Instant wake_ = never;
};

}  // namespace dogear::groups
