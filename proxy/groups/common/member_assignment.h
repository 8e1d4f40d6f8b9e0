#pragma once

#include "protocol/messages/consumer_protocol.h"
#include "storage/records/operator_records.h"

namespace dogear::groups {

// A member, and the partitions that it has been given.
struct MemberAssignment {
  storage::Participant member;
  std::optional<InstanceId> instance;
  std::vector<protocol::NamedPartitions> topics;
};

}  // namespace dogear::groups
