// Taking a group over from the cluster while it has members there. That is safe once they all come through dogear.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// What the cluster has under a group's id. It has members only in a takeover, and by then they are removed upstream.
struct UpstreamGroup {
  bool exists = false;
  protocol::DescribeGroupsResponse::Group classic;
  std::optional<ConsumerDescription> consumers;  // if it is of the consumer protocol
  Offsets offsets;     // with their topics' ids; unstable_offset_commit where a transaction is open
  bool cured = false;  // see `needs_cure_at`

  bool has_members() const;
};

// The cluster has accepted a request of this member.
Visitor& note_visitor(Turn& turn, Group& group, const MemberId& member, Generation generation);
void forget_old_visitors(Turn& turn, Group& group);

// Whether an operator has asked for this group, and it can be taken with the members that it has upstream.
bool may_take_over(const Turn& turn, const Group& group, const UpstreamGroup& upstream);

// Members keep their ids and epochs, so each can commit what it has read.
void import_members(Turn& turn, Group& group, const UpstreamGroup& upstream);

}  // namespace dogear::groups
