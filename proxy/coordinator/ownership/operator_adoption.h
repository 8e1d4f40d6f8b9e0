// Adoption through dogear's own client, as resets, imports and descriptions need it.
#pragma once

#include "proxy/coordinator/ownership/conflicts.h"

namespace dogear::coordinator {

// Describing one group costs the cluster a list of all. Work on many shares a listing, which is kept a few seconds.
struct SharedListing {
  Instant until;
  std::map<GroupId, cluster::DescribedGroup> groups;
};

// These three are for changing the offsets of a group that is not local. Only `make_local` adopts it. `listing` may be
// null.
void refuse_if_left_to_cluster(const Job& job, const GroupId& id);
// Null if the cluster has no such group.
std::optional<Offsets> offsets_to_adopt(const Job& job, const GroupId& id, SharedListing* listing);
void make_local(const Job& job, const GroupId& id, SharedListing* listing);

void refuse_if_isolated(const Job& job);

// librdkafka does not show a KIP-848 group's members, but the connection of one that dogear relays may have.
void add_described_members(const groups::Group& group, cluster::DescribedGroup& upstream);
std::vector<cluster::DescribedGroup::Member> members_of(const groups::ConsumerDescription& consumers);

}  // namespace dogear::coordinator
