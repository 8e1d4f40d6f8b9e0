// Adopting a group while it has members on the cluster. That is safe once dogear relays all their requests.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// What the cluster has under a group's id. It has members only in a live adoption, and by then they are removed there.
struct UpstreamGroup {
  bool exists = false;
  protocol::DescribeGroupsResponse::Group classic;
  std::optional<ConsumerDescription> consumers;  // if it is of the consumer protocol
  Offsets offsets;                // with their topics' ids; unstable_offset_commit where a transaction is open
  bool expiry_was_reset = false;  // see `expiry_reset_due`

  bool has_members() const;
};

// The cluster has accepted a request of this member.
RelayedMember& note_relayed_member(StepContext& step, Group& group, const MemberId& member, Generation generation);
void forget_relayed_members(StepContext& step, Group& group);

// Whether the cluster's KIP-848 group should be described again, on a relayed member's connection. Says so only once.
bool take_description_due(const StepContext& step, Group& group, bool assignment_changed);
void note_upstream_description(Group& group, std::optional<ConsumerDescription> description);

// For the next request of a relayed member to carry out.
void request_live_adoption(Group& group, Move::LiveAdoption how);
// Whether an operator has asked for this group, and it can be taken with the members that it has upstream.
bool may_adopt_live(const StepContext& step, const Group& group, const UpstreamGroup& upstream);

// Members keep their ids and epochs, so each can commit what it has read.
void import_members(StepContext& step, Group& group, const UpstreamGroup& upstream);

}  // namespace dogear::groups
