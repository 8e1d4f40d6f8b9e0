// What is kept in memory about a group's way between the cluster and dogear. Who owns it is stored, in an
// OwnershipRecord, so after a crash the group is where it was before. The rules are in ../ownership.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "protocol/messages/consumer_group.h"
#include "proxy/groups/common/step_context.h"

namespace dogear::groups {

using ConsumerDescription = protocol::ConsumerGroupDescribeResponse::Group;

// A member of one of the cluster's groups, whose requests dogear relays.
struct RelayedMember {
  Instant seen;
  Generation generation = -1;                          // -1 while it has only been given its id
  Timeout session_timeout = std::chrono::seconds{45};  // Java's defaults, until a join is seen
  Timeout rebalance_timeout = std::chrono::minutes{5};
};

// The state of an adoption or a release, and what one needs to know of the group's relayed requests.
struct Move {
  enum class Phase {
    none,
    adopting,   // requests wait
    draining,   // members are told to rejoin, which makes them commit; their joins are held
    releasing,  // requests wait
  };
  enum class LiveAdoption { unwanted, if_all_relayed, forced };

  Phase phase = Phase::none;
  LiveAdoption live_adoption = LiveAdoption::unwanted;  // an operator wants the group though it has members upstream
  bool handover_wanted = false;                         // a client wants it for a protocol that only the cluster has
  int relayed_in_flight = 0;                            // requests that may change the group upstream
  Instant last_used;
  Instant vacated;  // when dogear last saw, or left, the cluster's copy without members
  std::vector<RequestId> waiting;
  std::map<MemberId, RelayedMember> relayed_members;
  // The cluster's KIP-848 group, as last described on a relayed member's connection. librdkafka cannot describe one.
  std::shared_ptr<const ConsumerDescription> upstream_description;
  Instant description_due;
  std::optional<Instant> released;  // when it was released with KIP-848 members, which the cluster does not know

  bool empty() const {
    return phase == Phase::none && live_adoption == LiveAdoption::unwanted && relayed_in_flight == 0 &&
           relayed_members.empty() && !released;
  }
};

}  // namespace dogear::groups
