#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "base/environment.h"
#include "proxy/cluster/cluster.h"
#include "proxy/coordinator/activity.h"

namespace dogear::coordinator {

class Imports;
class LagWatch;
class Mirror;
class ShardAccess;
class ShownPlans;

// One piece of work on the groups, such as an operator's call. `Coordinator::begin` makes it, and the operations in
// coordinator.h take it. Routes may use `environment` and `stopping`; the rest is for the operations.
struct Job {
  // Whether the group's partition of the log is among those that the job is about.
  bool covers(const GroupId& id) const;

  std::shared_ptr<const ShardAccess> access;
  Environment& environment;
  cluster::Cluster& cluster;
  Mirror& mirror;
  LagWatch& lag;
  Imports& imports;
  ShownPlans& plans;
  std::shared_ptr<const Activity::Line> activity;
  std::stop_token stopping;  // ends its waits
  std::string caller;        // for the history
};

}  // namespace dogear::coordinator
