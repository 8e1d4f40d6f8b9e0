#include "tests/simulation/world/deployment.h"

#include <spdlog/spdlog.h>

#include "tests/simulation/world/broker.h"
#include "tests/simulation/world/network.h"

namespace dogear::simulation {

using namespace std::chrono_literals;
using storage::testing::SimulatedDisk;

namespace {

std::string host_of(size_t index) { return "dogear" + std::to_string(index + 1); }

}  // namespace

Deployment::Deployment(ModelCluster& cluster, bool replicated, bool mirror, size_t size)
    : cluster_(cluster), mirror_(mirror) {
  replicated ? void(topic_.emplace(cluster)) : void(disk_ = std::make_shared<SimulatedDisk>());
  start_broker();
  instances_.resize(size > 0 ? size : replicated ? 2 + run_.below(2) : 1);
  start_all();
}

std::vector<Endpoint> Deployment::addresses() const {
  std::vector<Endpoint> all;
  while (all.size() < instances_.size()) all.push_back({host_of(all.size()), Instance::client_port});
  return all;
}

void Deployment::start_instance(size_t index) {
  spdlog::info("starting {}", host_of(index));
  instances_[index] = &all_instances_.emplace_back(
      Instance::Setup{host_of(index), mirror_, cluster_, disk_, topic_ ? &*topic_ : nullptr});
}

void Deployment::start_broker() {
  brokers_.push_back(Fiber::start(broker_processes_.emplace_back("broker"), [this] { run_broker(cluster_); }));
}

void Deployment::fail_an_instance() {
  const size_t index = run_.below(instances_.size());
  Instance& instance = *instances_[index];
  const int kind = run_.sabotage == Sabotage::stop_frozen_clocks ? 0 : run_.below(5);
  if (kind < 2) {
    const auto time = run_.up_to(run_.one_in(2) ? 20'000ms : 4000ms);
    spdlog::info("freezing {} for {} ms", host_of(index), time.count());
    run_.count("freezes");
    return instance.process().freeze(time);
  }
  spdlog::info("{} {}", kind == 2 ? "terminating" : "killing", host_of(index));
  run_.count(kind == 2 ? "terminations" : "crashes");
  kind == 2 ? instance.terminate() : instance.kill();
  while (!instance.process().dead()) Process::current().sleep_for(10ms);
  if (disk_) disk_ = disk_->after_power_loss(SimulatedDisk::Keep::random, run_.below(1'000'000));
  Process::current().sleep_for(run_.up_to(run_.one_in(2) ? 12'000ms : 100ms));
  start_instance(index);
}

void Deployment::cut_an_instance_off() {
  if (!topic_) return;
  Process& process = run_.pick(instances_)->process();
  const auto time = run_.up_to(run_.one_in(2) ? 15'000ms : 4000ms);
  const int kind = run_.below(3);
  spdlog::info("cutting {} off from {} for {} ms", process.name, std::array{"its peers", "the broker", "both"}.at(kind),
               time.count());
  run_.count("instances cut off");
  if (kind != 1) process.cut_from_peers_until = process.now() + time;
  if (kind != 0) Network::current().cut_from_broker(process, process.now() + time);
  Process::current().sleep_for(time);
}

void Deployment::kill_all() {
  spdlog::info("killing all instances");
  for (Instance* one : instances_) one->kill();
  if (disk_) disk_ = back_up();
}

void Deployment::start_all() {
  for (size_t index = 0; index < instances_.size(); ++index) start_instance(index);
}

std::shared_ptr<SimulatedDisk> Deployment::back_up() const {
  return disk_->after_power_loss(SimulatedDisk::Keep::random, run_.below(1'000'000));
}

void Deployment::fail_the_broker() {
  using enum ModelCluster::State;
  run_.count("broker outages");
  const auto pass_through = [&](ModelCluster::State state, std::chrono::milliseconds longest) {
    spdlog::info("the broker enters state {}", std::to_underlying(state));
    cluster_.enter(state);
    Process::current().sleep_for(run_.up_to(longest));
  };
  broker_processes_.back().kill();
  pass_through(down, run_.one_in(3) ? 25'000ms : 3000ms);
  start_broker();
  pass_through(starting, 4000ms);
  pass_through(loading, 2000ms);
  if (run_.sabotage != Sabotage::keep_loading) pass_through(up, 0ms);
}

std::exception_ptr Deployment::call(const GroupId& group,
                                    const std::function<void(const coordinator::Job&)>& operation) {
  // Two may think that they have it, if one is frozen.
  std::vector<Instance*> owners = instances_;
  std::erase_if(owners, [&](const Instance* one) { return !one->serves(group); });
  if (owners.empty()) return std::make_exception_ptr(Refusal(Refusal::not_now, "no instance has the group"));
  return run_.pick(owners)->call(operation);
}

void Deployment::stop() {
  for (Instance& one : all_instances_) one.kill();
  broker_processes_.back().kill();
  for (const auto& broker : brokers_) broker->join();
  while (!std::ranges::all_of(all_instances_, &Instance::ended)) Process::current().sleep_for(100ms);
}

}  // namespace dogear::simulation
