// Steering in a classic group. Only the member that is concerned is told to rejoin. Its join is answered at once, in
// the current generation and as a follower, and its sync with the share that the leader gave it, less what is withheld.
#pragma once

#include "proxy/groups/steering/seats.h"

namespace dogear::groups {

// For one step on a group that is classic.
class ClassicSteering final : public ClassicGroup::Steering {
 public:
  using Member = ClassicGroup::Member;

  ClassicSteering(StepContext& step, Group& group) : step_(step), group_(group), classic_(*group.classic()) {}

  std::optional<Bytes> on_arrival(Member& newcomer) override;
  std::optional<Bytes> on_rejoin(const Member& member, const protocol::JoinGroupRequest& request) override;
  std::string_view before_restart(Member& member, const Joiner& joiner) override;
  Bytes on_restart(const Member& member) override;
  bool is_calm() const override { return groups::is_calm(step_, group_); }
  bool keeps_seat(const Member& leaver) override;
  bool edit(ClassicMembers& assigned) override;

  // For a member's heartbeat.
  bool must_rejoin(const MemberId& id) const;
  void on_heartbeat(const MemberId& id);

  // After a recovery, or a change to the orders or to what members must release.
  void follow_orders();

 private:
  bool rematch_drains(Member& member, const storage::Participant& process);
  bool turns_vote_by_leaving(const Member& leaver) const;
  std::optional<Occupant> occupant(const Member& member) const;
  std::optional<Occupant> as_standby(const Member& member) const;
  const Bytes& share_of(const Member& member) const;
  bool awaits_second_round(const Member& member) const;
  Bytes give(const Member& member, Bytes share, const Protocols& protocols);
  void ask_if_needed(const Member& member, const Bytes& given, const Protocols& protocols);
  bool end_orders(ClassicMembers& assigned);

  StepContext& step_;
  Group& group_;
  ClassicGroup& classic_;
};

}  // namespace dogear::groups
