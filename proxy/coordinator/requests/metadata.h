#pragma once

#include "proxy/coordinator/requests/request_context.h"
#include "proxy/groups/consumer/metadata.h"

namespace dogear::coordinator {

// Fetches the topic metadata that a group needs, with the client's own ACLs. Answers about topics that were
// asked for after `since` will do.
Task<groups::MetadataSnapshot> look_up(RequestContext& context, const GroupId& id, groups::MetadataQuery query,
                                       Instant since = never);

// For topics that the caller has found itself.
void add_topics(const std::vector<std::string>& names, const std::vector<Topic>& topics,
                groups::MetadataSnapshot& snapshot);

}  // namespace dogear::coordinator
