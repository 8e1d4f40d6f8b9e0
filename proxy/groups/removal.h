// How offsets and groups go: by request, by age, or with their topic. Each removal leaves a mark that keeps the
// cluster's copy from being read through, until the mirror has seen that copy gone.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

Error delete_group(Turn& turn, Group& group);

// As with a commit, partitions that have an error in `response` already are left alone.
void delete_offsets(Turn& turn, Group& group, protocol::OffsetDeleteResponse& response);

// Kafka's retention rules.
void expire(Turn& turn, Group& group);

// Removes offsets whose topic is gone or was recreated. `topics` was true at some moment after `asked`.
void remove_orphans(Turn& turn, Group& group, const TopicIds& topics, Timestamp asked);

}  // namespace dogear::groups
