#pragma once

#include <variant>

#include "protocol/messages/consumer_protocol.h"
#include "proxy/groups/classic/classic_group.h"
#include "proxy/groups/common/member_assignment.h"
#include "proxy/groups/consumer/consumer_group.h"

namespace dogear::groups {

// A group's members under one protocol or the other, and what the rest of the rules may ask of either.
class Membership {
 public:
  explicit Membership(ClassicGroup group) : group_(std::move(group)) {}
  explicit Membership(ConsumerGroup group) : group_(std::make_unique<ConsumerGroup>(std::move(group))) {}

  // One of the two is null.
  ClassicGroup* classic() { return std::get_if<ClassicGroup>(&group_); }
  const ClassicGroup* classic() const { return std::get_if<ClassicGroup>(&group_); }
  ConsumerGroup* consumers() const { return classic() != nullptr ? nullptr : std::get<1>(group_).get(); }

  size_t size() const { return classic() != nullptr ? classic()->size() : consumers()->members().size(); }
  bool empty() const;
  std::string_view type_name() const { return classic() != nullptr ? "classic" : "consumer"; }
  std::string_view state_name() const {
    return classic() != nullptr ? classic()->state_name() : consumers()->state_name();
  }
  std::string_view protocol_type() const;
  bool is_subscribed_to(const std::string& topic) const;
  int32_t epoch() const { return classic() != nullptr ? classic()->generation() : consumers()->epoch(); }
  std::vector<MemberAssignment> assignments() const;
  std::optional<MemberAssignment> assignment_of(const MemberId& id) const;
  bool has(const MemberId& id) const;
  std::vector<storage::Participant> awaited() const;  // by the rebalance that is under way

  // When its last member left. Null if it has members, or never had any.
  std::optional<Timestamp> emptied() const;

  Instant wake() const { return classic() != nullptr ? classic()->wake() : consumers()->wake(); }
  void start_sessions(StepContext& step);

  // Members give up their partitions, which makes them commit, and get none until `resume`.
  void hold(StepContext& step, std::string_view reason);
  bool has_let_go() const;
  void resume(StepContext& step);

  // Adds the tombstones, and changes nothing.
  void erase(StepContext& step);

 private:
  std::variant<ClassicGroup, std::unique_ptr<ConsumerGroup>> group_;  // most groups are small and classic
};

}  // namespace dogear::groups
