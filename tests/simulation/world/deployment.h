#pragma once

#include "tests/simulation/world/instance.h"

namespace dogear::simulation {

// The broker's process and dogear's, and the faults that befall them. Calls that wait are for the world's own fibers.
class Deployment {
 public:
  Deployment(ModelCluster& cluster, bool replicated, bool mirror, size_t size = 0);  // or else any

  std::vector<Endpoint> addresses() const;
  const ModelCluster& cluster() const { return cluster_; }
  bool mirrors() const { return mirror_; }

  Instance& instance(size_t index) { return *instances_.at(index); }
  void start_instance(size_t index);

  // Brings one about, and may wait until it is over.
  void fail_an_instance();
  void cut_an_instance_off();
  void fail_the_broker();

  void kill_all();
  void start_all();
  // These two are for the local log. The second comes between the two above.
  std::shared_ptr<storage::testing::SimulatedDisk> back_up() const;
  void restore(std::shared_ptr<storage::testing::SimulatedDisk> backup) { disk_ = std::move(backup); }

  // On the instance that has the group, as Instance::call.
  std::exception_ptr call(const GroupId& group, const std::function<void(const coordinator::Job&)>& operation);

  void stop();

 private:
  void start_broker();

  Run& run_ = Scheduler::current().run;
  ModelCluster& cluster_;
  const bool mirror_;
  std::optional<LogTopic> topic_;
  std::shared_ptr<storage::testing::SimulatedDisk> disk_;
  std::deque<Instance> all_instances_;  // those that have been killed too
  std::vector<Instance*> instances_;
  std::deque<Process> broker_processes_;
  std::vector<std::shared_ptr<Fiber>> brokers_;
};

}  // namespace dogear::simulation
