// The replicated log's topic on a real cluster.
#pragma once

#include <memory>
#include <string>

#include "proxy/cluster/journal/journal_settings.h"
#include "storage/replicated/journal_topic.h"

namespace dogear::cluster {

// Creates the topic if it is missing, with one partition more than `partitions`, and refuses one whose settings could
// lose data. Blocks for some seconds at most. The result has connections of its own, and may outlive `client`.
std::expected<std::unique_ptr<storage::JournalTopic>, JournalFailure> open_journal_topic(Client& client,
                                                                                         const std::string& name,
                                                                                         int32_t partitions);

}  // namespace dogear::cluster
