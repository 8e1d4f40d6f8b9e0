// OffsetCommit and OffsetFetch. Access checks, and all that takes knowing the cluster's topics, are the caller's.
//
// On the wire, a tool's reset is an ordinary commit without a generation. It counts as a reset, which `undo` reverses,
// if it goes backwards, if its client is a tool, if it is the first change since the group's last member left, or if it
// is a connection's first commit after a reset of such a group. So a consumer that assigns partitions itself and
// commits an earlier offset is recorded as a reset too.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

// Each topic of the request has both its name and its id. `response` has the request's shape: partitions that have an
// error there already are left alone, and the others get their outcome.
void commit(StepContext& step, Group& group, const protocol::OffsetCommitRequest& request, protocol::Version version,
            protocol::OffsetCommitResponse& response);

// Whether the group has offsets of the topic with this id for all these partitions, and none would move backwards.
bool carries_on(const Group& group, const std::string& topic, const Uuid& id,
                std::span<const protocol::OffsetCommitRequest::Partition> partitions);

// A topic whose offsets are asked for, as the cluster has it now.
struct TopicQuery {
  const std::string& name;
  const Uuid* id = nullptr;                          // null if there is no such topic
  const std::vector<int32_t>* partitions = nullptr;  // null asks for all that have an offset
  bool require_stable = false;
  size_t max_metadata_bytes = std::numeric_limits<size_t>::max();
};

struct FetchedOffsets {
  std::vector<protocol::OffsetFetchResponse::Partition> partitions;
  std::vector<int32_t> closed;     // partitions whose lack of an offset is final: the cluster must not be asked
  std::vector<int32_t> following;  // partitions whose offset is the cluster's to change: it must be asked
  size_t metadata_bytes = 0;
  bool withheld = false;  // some offset was committed to another topic of that name, and counts as none
};

// The topics that a fetch of all offsets must look at.
std::vector<std::string> topics_to_fetch(const Group& group);

// Throws protocol::Malformed past the limit on metadata, which a request can reach by repeating a partition.
FetchedOffsets fetch(const Group& group, const TopicQuery& query);

}  // namespace dogear::groups
