#include "tests/simulation/world/instance.h"

#include "proxy/peers/link.h"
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
                                             {peer_port.text(), {.compaction_bytes = 4 * kibibyte}, process_});
    peers.emplace(directory.emplace(coordinator, *topic_log, peer_port.text()), security, "secret", "simulation",
                  nullptr);
    coordinator.open(*topic_log, model_cluster_id, brokers);
    topic_log->start(coordinator.state_machine());
  } else {
    disk_log.emplace(process_, *setup_.disk, [&](int32_t partition, const auto& record) {
      coordinator.state_machine().replay(partition, record);
    });
    coordinator.open(*disk_log, model_cluster_id, brokers);
  }
  coordinator.start();
  relay.start(coordinator::VersionTable(setup_.cluster.answer(protocol::ApiVersionsRequest{}).apis),
              peers ? &*peers : nullptr);
  coordinator.start_expiry([&] { return own_policy_sets(coordinator); });

  coordinator_ = &coordinator;
  for (; !stopping_; process_.sleep_for(200ms)) coordinator.follow_settings(brokers);
  coordinator_ = nullptr;

  coordinator.begin_stop();
  if (!replicated || topic_log->instances().size() <= 1) relay.stop();
  coordinator.stop_mirror();
  if (replicated) topic_log->close();
  relay.stop();
  client.interrupt();
  while (calls_ > 0) process_.sleep_for(10ms);
  coordinator.stop();
  process_.kill();
}

}  // namespace dogear::simulation
