// Steering in a group of the consumer protocol, which changes what a member reconciles towards within one epoch.
#pragma once

#include "proxy/groups/steering/seats.h"

namespace dogear::groups {

// For one step on a consumer group.
class ConsumerSteering {
 public:
  ConsumerSteering(StepContext& step, Group& group) : step_(step), group_(group), consumers_(*group.consumers()) {}

  // These two wrap ConsumerGroup's methods of the same names. `reconcile` returns true if the member's assignment is
  // about to change again, so that its next heartbeat should come soon.
  void update(ConsumerMember& member, storage::ConsumerMemberRecord about, const MetadataSnapshot& snapshot);
  bool reconcile(ConsumerMember& member, const std::optional<Partitions>& owned);

  ConsumerGroup::KeepsSeat keeps_seat() const;
  void refresh_withheld(ConsumerMember& member) const;  // since its target may have changed

  // After a recovery, or a change to the orders or to what members must release.
  void follow_orders();

 private:
  bool admit(ConsumerMember& newcomer, const storage::ConsumerMemberRecord& about);
  void take(ConsumerMember& member, const Bytes& share);

  StepContext& step_;
  Group& group_;
  ConsumerGroup& consumers_;
};

}  // namespace dogear::groups
