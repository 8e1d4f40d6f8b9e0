#pragma once

#include <map>
#include <string>

#include "proxy/cluster/cluster.h"
#include "proxy/coordinator/runtime/shard_access.h"
#include "proxy/coordinator/settings/broker_retentions.h"

namespace dogear::coordinator {

// Works out the coordinator's settings: the configuration's, else the brokers', else Kafka's defaults.
class SettingsFollower {
 public:
  // The overrides are valid arguments to Settings::set.
  SettingsFollower(const Environment& environment, cluster::Cluster& cluster,
                   std::map<std::string, std::string> overrides)
      : environment_(environment), cluster_(cluster), overrides_(std::move(overrides)) {}

  // Copies from the first of these brokers that answers. If none does, what was last copied stays. A wrong retention
  // would delete offsets, so that is the longest of all brokers', and is unknown while one of them does not say.
  groups::Settings read(const std::vector<cluster::Broker>& brokers);

  // Reads KIP-848 groups' own settings with dogear's own client, since their members may lack the right to.
  void read_for_groups(Shards& shards);

  bool may_have_authorizer() const { return may_have_authorizer_; }  // any thread may ask

 private:
  void follow_offsets_topic(groups::Settings& settings);
  void copy_from(const std::vector<cluster::Broker>& brokers);
  cluster::Result<cluster::Properties> ask(BrokerId broker);
  void ask_for_retention(std::vector<cluster::Broker> brokers, Instant began);
  void choose_retention(const std::vector<cluster::Broker>& brokers, groups::Settings& settings);

  const Environment& environment_;
  cluster::Cluster& cluster_;
  std::map<std::string, std::string> overrides_;
  std::map<std::string, std::string> copied_;
  BrokerRetentions retentions_;
  std::atomic<bool> may_have_authorizer_ = true;
  bool warned_ = false;
  bool warned_of_retention_ = false;
  Instant offsets_topic_due_;
  bool warned_of_groups_ = false;
};

}  // namespace dogear::coordinator
