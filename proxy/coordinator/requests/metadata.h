#pragma once

#include "proxy/coordinator/requests/request_context.h"
#include "proxy/groups/consumer/metadata.h"

namespace dogear::coordinator {

// Answers a consumer group's questions with the client's own rights.
Task<groups::MetadataSnapshot> look_up(RequestContext& context, const GroupId& id, groups::MetadataQuery query);

// For topics that the caller has found itself.
void add_topics(const std::vector<std::string>& names, const std::vector<Topic>& topics,
                groups::MetadataSnapshot& snapshot);

}  // namespace dogear::coordinator
