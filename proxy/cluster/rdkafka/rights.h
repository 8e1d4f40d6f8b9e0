// What the cluster's authorizer allows dogear's own client. Nothing here changes the cluster.
#pragma once

#include <optional>
#include <set>

#include "proxy/cluster/rdkafka/client.h"

namespace dogear::cluster {

// By Kafka's names for them, such as READ. A resource that may not even be described has none.
using Rights = std::set<std::string>;

// The groups need not exist. Leaves out those of the consumer protocol whose topics may not be described, and
// those whose id has over 32,000 bytes.
Result<std::map<std::string, Rights>> rights_on_groups(Client& client, const std::set<std::string>& groups);

// Leaves out those that may be described and do not exist.
Result<std::map<std::string, Rights>> rights_on_topics(Client& client, const std::set<std::string>& topics);

Result<std::set<std::string>> visible_topics(Client& client);
Result<bool> may_create_topic(Client& client, const std::string& topic);

}  // namespace dogear::cluster
