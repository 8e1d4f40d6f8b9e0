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

  // Copies from the first of these brokers that answers. If none does, what was last copied stays. A wrong retention
  // would delete offsets, so that is the longest of all brokers', and is unknown while one of them does not say.
  groups::Settings read(const std::vector<cluster::Broker>& brokers);

  // For consumer groups whose members may not read the group's own settings.
  void read_for_groups(Shards& shards);

 private:
  struct BrokerRetention {
    std::expected<std::chrono::milliseconds, std::string> time = std::unexpected("it has not been asked yet");
    groups::Instant asked;
  };

  void follow_offsets_topic(groups::Settings& settings);
  void copy_from(const std::vector<cluster::Broker>& brokers);
  cluster::Result<cluster::Properties> ask(BrokerId broker);
  void ask_for_retention(std::vector<cluster::Broker> brokers, groups::Instant began);
  void choose_retention(const std::vector<cluster::Broker>& brokers, groups::Settings& settings);

  cluster::Client& client_;
  std::map<std::string, std::string> overrides_;
  std::map<std::string, std::string> copied_;
  std::map<BrokerId, BrokerRetention> retentions_;
  bool warned_ = false;
  bool warned_of_retention_ = false;
  groups::Instant groups_due_;  // after a failure
  GroupId last_group_;
};

}  // namespace dogear::shards
