// Tries the cluster as `dogear serve` would use it, and changes nothing there.
#pragma once

#include "proxy/cluster/rdkafka/client.h"
#include "proxy/config/config.h"

namespace dogear::server {

// The exit statuses of `dogear config check`.
enum class CheckStatus {
  ok = 0,
  wrong_settings = 2,
  unreachable = 3,
  not_logged_in = 4,
  rights_missing = 5,
  unfit = 6
};

struct Finding {
  std::string check;
  std::string detail;
  CheckStatus status = CheckStatus::ok;
  bool warning = false;
};

struct ClusterReport {
  std::string cluster_id;
  std::vector<BrokerId> brokers;
  std::vector<Finding> findings;
  std::optional<BrokerId> asked;    // the broker that `coordinator` was read from
  cluster::Properties coordinator;  // its settings for groups
};

ClusterReport check_cluster(const config::Config& config, const Security& security, cluster::Client& client);

}  // namespace dogear::server
