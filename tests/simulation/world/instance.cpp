#include "tests/simulation/world/instance.h"

#include "proxy/peers/peer_watch.h"
#include "proxy/relay/relay.h"
#include "tests/simulation/world/own_client.h"

namespace dogear::simulation {

using namespace std::chrono_literals;
using coordinator::Coordinator;

namespace {

// No run sets a retention rule, so the instance's own partitions can stand for all.
std::vector<coordinator::PolicySet> own_policy_sets(Coordinator& coordinator) {
  LogPartitions own = coordinator.all_partitions();
  std::erase_if(own, [&](int32_t partition) { return !coordinator.serves(partition); });
  return read_policy_sets(coordinator.begin(&own));
}

// While there are faults, loading a partition and starting to serve it can take seconds, as they do for a large one.
class SlowToLoad final : public storage::StateMachine {
 public:
  explicit SlowToLoad(storage::StateMachine& real) : real_(real) {}

  void replay(int32_t partition, const storage::Record& record) override {
    take_a_while(3000);
    real_.replay(partition, record);
  }
  void serve(int32_t partition) override {
    take_a_while(6);
    real_.serve(partition);
    take_a_while(6);
  }
  void resume(int32_t partition) override { real_.resume(partition); }
  void stop_serving(int32_t partition) override { real_.stop_serving(partition); }
  void drop(int32_t partition) override {
    take_a_while(100);
    real_.drop(partition);
  }

 private:
  static void take_a_while(size_t one_time_in) {
    Run& run = Scheduler::current().run;
    if (!run.fault(one_time_in)) return;
    run.count("slow loads");
    Process::current().sleep_for(run.up_to(2000ms));
  }

  storage::StateMachine& real_;
};

// Small snapshots, so that a short run has many, both whole and in pieces.
constexpr storage::replicated::Tuning small_snapshots{
    .compaction_bytes = 4 * kibibyte, .whole_snapshot_bytes = 6 * kibibyte, .snapshot_bytes_per_second = 4 * kibibyte};

}  // namespace

Instance::Instance(Setup setup) : setup_(std::move(setup)) {}

bool Instance::serves(const GroupId& group) const {
  return coordinator_ != nullptr && !process_.dead() && coordinator_->serves(coordinator_->partition_of(group));
}

void Instance::kill() {
  process_.kill();
  stopping_ = true;
}

std::exception_ptr Instance::call(const std::function<void(const coordinator::Job&)>& operation) {
  auto no_answer = std::make_exception_ptr(std::runtime_error("no answer"));
  if (coordinator_ == nullptr) return no_answer;
  std::exception_ptr thrown;
  bool answered = false;
  ++calls_;
  Fiber::start(process_, [&, &coordinator = *coordinator_] {
    try {
      operation(coordinator.begin(nullptr, "an operator"));
    } catch (const std::runtime_error&) {
      thrown = std::current_exception();
    }
    answered = !process_.dead();
    --calls_;
  })->join();
  return answered ? thrown : no_answer;
}

void Instance::serve() {
  const bool replicated = setup_.topic != nullptr;
  const std::vector<cluster::Broker> brokers{{broker_id, broker_address().host, broker_address().port}};
  const Endpoint own{setup_.host, client_port};
  const Endpoint peer_port{setup_.host, 7000};

  OwnClient client(process_, setup_.cluster, replicated ? 10s : 2s);
  Coordinator coordinator({.partitions = log_partitions,
                           .replicated = replicated,
                           .mirror = setup_.mirror,
                           .mirror_interval = mirror_interval,
                           .lag_interval = 5s,
                           .history_age = 24h,
                           .history_bytes = 64 * kibibyte},
                          process_, client);
  const Security security({});
  std::optional<DiskLog> disk_log;
  SlowToLoad state_machine(coordinator.state_machine());
  std::unique_ptr<storage::ReplicatedLog> topic_log;
  std::optional<peers::Directory> directory;
  std::optional<peers::Peers> peers;
  relay::Relay relay({.addresses = {{broker_address()}, own, own},
                      .peer_port = replicated ? std::optional{peer_port} : std::nullopt,
                      .descriptors = 1'000'000},
                     coordinator, security);
  std::ignore = relay.brokers().learn(broker_id, broker_address().host, broker_address().port);
  relay.brokers().set_listed({broker_id});

  if (replicated) {
    topic_log = storage::ReplicatedLog::open(setup_.topic->connect(process_),
                                             {peer_port.text(), small_snapshots, process_, /*pings=*/true});
    peers.emplace(directory.emplace(coordinator, *topic_log, peer_port.text()), security, "secret", "simulation",
                  nullptr);
    coordinator.open(*topic_log, model_cluster_id, brokers);
    topic_log->start(state_machine);
  } else {
    disk_log.emplace(process_, *setup_.disk, [&](int32_t partition, const auto& record) {
      coordinator.state_machine().replay(partition, record);
    });
    coordinator.open(*disk_log, model_cluster_id, brokers);
  }
  coordinator.start();
  relay.start(coordinator::VersionTable(setup_.cluster.answer(protocol::ApiVersionsRequest{}).apis),
              peers ? &*peers : nullptr);
  std::optional<peers::PeerWatch> peer_watch;
  if (peers) peer_watch.emplace(*peers, process_);
  coordinator.start_expiry([&] { return own_policy_sets(coordinator); });

  coordinator_ = &coordinator;
  log_ = topic_log.get();
  for (; !stopping_; process_.sleep_for(200ms)) coordinator.follow_settings(brokers);
  coordinator_ = nullptr;
  log_ = nullptr;

  coordinator.begin_stop();
  replicated && topic_log->instances().size() > 1 ? relay.dismiss_clients() : relay.stop();
  coordinator.stop_mirror();
  if (replicated) topic_log->close();
  peer_watch.reset();
  relay.stop();
  client.interrupt();
  while (calls_ > 0) process_.sleep_for(10ms);
  coordinator.stop();
  process_.kill();
}

}  // namespace dogear::simulation
