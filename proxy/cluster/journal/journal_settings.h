// Creates the replicated log's topic, and judges whether its settings keep data safe.
#pragma once

#include <optional>
#include <string>

#include "proxy/cluster/rdkafka/client.h"

namespace dogear::cluster {

// The largest batch that the journal's producer sends.
constexpr int64_t journal_message_bytes = 1'000'000;

struct JournalFailure {
  enum class Kind { try_again, refused };

  Kind kind = Kind::try_again;
  std::string message;  // one line
};

struct JournalSettings {
  std::string topic_id;
  int32_t partitions = 0;  // of the topic, which has at least one more than the log
  int32_t fewest_replicas = 0;
  int32_t max_replicas = 0;
  Properties properties;
};

// Null if there is no such topic.
std::expected<std::optional<JournalSettings>, JournalFailure> describe_journal(Client& client, const std::string& name);

// Succeeds too if somebody else has just created it.
std::expected<void, JournalFailure> create_journal(Client& client, const std::string& name, int32_t log_partitions);

// One line that names the first unsafe setting, or null.
std::optional<std::string> objection_to(const JournalSettings& settings, const std::string& name);

}  // namespace dogear::cluster
