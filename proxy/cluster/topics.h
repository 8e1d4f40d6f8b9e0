// The cluster's topics, and the offsets of their records.
#pragma once

#include <optional>
#include <set>

#include "proxy/cluster/client.h"

namespace dogear::cluster {

struct TopicFacts {
  Uuid id;
  std::vector<bool> has_leader;  // for each partition
};

// Each is null for a topic that does not exist, and leaves out one that dogear's client may not see. They fail if the
// broker that answers lists no brokers: it has just started, and knows no topic either.
Result<std::map<std::string, std::optional<TopicFacts>>> describe_topics(Client& client,
                                                                         const std::set<std::string>& names);
Result<std::map<std::string, std::optional<Uuid>, std::less<>>> topic_ids(Client& client,
                                                                          const std::set<std::string>& names);

using TopicPartition = std::pair<std::string, int32_t>;

// In place of a time.
constexpr int64_t log_start = -2;
constexpr int64_t log_end = -1;

struct FoundOffset {
  int64_t offset = -1;  // if no record is that late
  int64_t time_ms = -1;
};

// The first record of each partition at or after a time. The partitions must have leaders, or the call waits for them.
// One that its broker refuses is left out.
Result<std::map<TopicPartition, FoundOffset>> find_offsets(Client& client,
                                                           const std::map<TopicPartition, int64_t>& times);

struct TopicLogs {
  struct Ends {
    int64_t start = 0;
    int64_t end = 0;
  };

  Uuid id;
  std::vector<std::optional<Ends>> partitions;  // null if it has no leader, or that did not say
};

// Leaves out topics that do not exist, or may not be seen.
Result<std::map<std::string, TopicLogs>> read_logs(Client& client, const std::set<std::string>& names);

}  // namespace dogear::cluster
