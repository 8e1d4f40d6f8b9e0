// Steering changes one member's assignment without a rebalance of its group. It serves calm deploys (seats.h) and
// operators' orders (orders.h). This is what both ask about a member, under either protocol.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// Why the group's assignments cannot be changed one by one, or empty. The group exists.
std::string_view obstacle_to_steering(const Group& group);

inline SeatKey seat_key(const MemberId& id, const std::optional<InstanceId>& instance) {
  return {instance.has_value(), instance ? instance->text : id.text};
}

// In the group's protocol, or else in the member's first choice.
const Bytes& subscription_in(const ClassicGroup& classic, const Protocols& protocols);

// What a member may be reading: what it has been given, and what it has yet to give up. Null if that cannot be told.
std::optional<PartitionSet> held_by(const Group& group, const MemberId& id);

// Whether the partition is to be kept from the member: it is paused, or the member has it from before a seek.
inline bool is_withheld(const SteeringState& state, const MemberId& id, std::string_view topic, int32_t partition) {
  return state.is_paused(topic, partition) || state.releasing(id).contains(topic, partition);
}

// A member says what it still has. Once it has let go of a partition, its commits are no longer from before the seek.
void note_held(StepContext& step, Group& group, const storage::Participant& member, const PartitionSet& held);

bool matches(const Drain& drain, const storage::Participant& member, const std::optional<InstanceId>& instance);
const Drain* find_drain(const Group& group, const storage::Participant& member,
                        const std::optional<InstanceId>& instance);

// Called for each heartbeat. True once a member that has been asked to give up partitions has run out of time, and is
// to be removed.
bool is_out_of_time(const StepContext& step, Group& group, const MemberId& id);

inline std::string operator_in(const StepContext& step) {
  return step.caller.host.empty() ? "an operator" : "operator " + protocol::quoted_start(step.caller.text());
}

// Does nothing during an upgrade from a release that would not know these kinds of entry.
void add_order_to_history(StepContext& step, Group& group, History::Kind kind, std::string what);

// Tells the timeline of a change without a rebalance; the timeline works out which partitions moved. A change with no
// text and no moves is left out.
void note_change(StepContext& step, const Group& group, std::string text,
                 std::optional<storage::Participant> member = std::nullopt);

}  // namespace dogear::groups
