#pragma once

#include <map>
#include <string>

#include "proxy/cluster/client.h"
#include "proxy/shards/errand.h"

namespace dogear::shards {

// Works out the coordinator's settings: the configuration's, else the brokers', else Kafka's defaults.
class SettingsFollower {
 public:
  // The overrides are valid arguments to Settings::set.
  SettingsFollower(cluster::Client& client, std::map<std::string, std::string> overrides)
      : client_(client), overrides_(std::move(overrides)) {}

  // Asks the first of these brokers that answers. If none does, what was last copied stays.
  groups::Settings read(const std::vector<cluster::Broker>& brokers);

  // For consumer groups whose members may not read the group's own settings.
  void read_for_groups(Shards& shards);

 private:
  void copy_from(const std::vector<cluster::Broker>& brokers);

  cluster::Client& client_;
  std::map<std::string, std::string> overrides_;
  std::map<std::string, std::string> copied_;
  bool warned_ = false;
  groups::Instant groups_due_;  // after a failure
  GroupId last_group_;
};

}  // namespace dogear::shards
