#pragma once

#include "proxy/groups/consumer/lookup.h"
#include "proxy/relay/local/local.h"

namespace dogear::relay {

// Answers a consumer group's questions with the client's own rights.
Task<groups::Findings> look_up(Local& local, const GroupId& id, groups::Questions questions);

// For topics that the caller has found itself.
void add_topics(const std::vector<std::string>& names, const std::vector<Topic>& topics, groups::Findings& findings);

}  // namespace dogear::relay
