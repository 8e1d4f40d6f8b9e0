// Kafka lets anyone add partitions to the log's topic, so only its records tell how many the log has.
#pragma once

#include "proxy/cluster/journal/journal_settings.h"

namespace dogear::cluster {

// Refuses any count but the one with which the topic was first used. It writes nothing, and blocks for some seconds at
// most.
std::expected<void, JournalFailure> check_partition_count(Client& client, const JournalSettings& settings,
                                                          const std::string& name, int32_t log_partitions);

}  // namespace dogear::cluster
