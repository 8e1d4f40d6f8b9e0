#pragma once

#include "proxy/coordinator/coordinator.h"
#include "storage/replicated/replicated_log.h"
#include "tests/simulation/world/logs.h"

namespace dogear::simulation {

constexpr std::chrono::seconds mirror_interval{10};

// One run of dogear's process: the product's coordinator, log, relay and links, put together as proxy/server does.
class Instance {
 public:
  struct Setup {
    std::string host;
    bool mirror = true;
    ModelCluster& cluster;
    // One of the two is null.
    std::shared_ptr<storage::testing::SimulatedDisk> disk;
    LogTopic* topic = nullptr;
  };

  static constexpr uint16_t client_port = 9092;

  explicit Instance(Setup setup);

  Process& process() { return process_; }
  bool stopping() const { return stopping_; }
  bool ended() const { return main_->ended(); }
  bool serves(const GroupId& group) const;
  const storage::ReplicatedLog* log() const { return log_; }  // if that is its kind, and while it runs
  void terminate() { stopping_ = true; }                      // as by SIGTERM
  void kill();

  // Runs an operator's call in the instance, and waits for it. Gives what it threw, or else null. A call whose instance
  // has died or is not ready has an unknown outcome, and gives a std::runtime_error.
  std::exception_ptr call(const std::function<void(const coordinator::Job&)>& operation);

 private:
  void serve();

  const Setup setup_;
  Process process_{setup_.host};
  coordinator::Coordinator* coordinator_ = nullptr;  // while it takes calls
  const storage::ReplicatedLog* log_ = nullptr;
  int calls_ = 0;
  bool stopping_ = false;
  const std::shared_ptr<Fiber> main_ = Fiber::start(process_, [this] { serve(); });
};

}  // namespace dogear::simulation
