#include "proxy/relay/relay.h"

#include <unistd.h>

#include <spdlog/spdlog.h>

namespace dogear::relay {

Relay::Relay(const Settings& settings, coordinator::Coordinator& coordinator, const Security& security)
    : brokers_(settings.addresses,
               [this](BrokerId broker, const Endpoint& endpoint) { return open_port(broker, endpoint); }),
      shared_{brokers_, coordinator, security, settings.limits, settings.proxy_protocol, settings.faults},
      descriptors_(settings.descriptors) {
  Descriptors::set_total(descriptors_);
  while (workers_.size() < settings.threads) workers_.push_back(std::make_unique<Worker>(shared_));
  bootstrap_port_ = open_port(Brokers::unknown, settings.addresses.listen);
  brokers_.set_bootstrap_port(bootstrap_port_);
  if (settings.peer_port) peer_listener_.emplace(workers_.front()->loop(), *settings.peer_port);
}

Relay::~Relay() { stop(); }

void Relay::start(const coordinator::VersionTable& apis, const OtherInstances* peers) {
  shared_.peers = peers;
  shared_.apis = apis;
  shared_.coordinator.log().on_progress([this] {
    for (const auto& worker : workers_) worker->log_progressed();
  });
  const std::scoped_lock lock(mutex_);
  state_ = State::serving;
  for (auto& [broker, listener] : listeners_) accept_on(listener, broker);
  broker_watch_.emplace(shared_);
  if (!peer_listener_) return;
  for (const auto& worker : workers_) worker->follow_instances();
  peer_listener_->start([this](int accepted) {
    if (auto descriptors = admit(accepted, 1, 0)) next_worker().take_peer(accepted, std::move(*descriptors));
  });
}

void Relay::dismiss_clients() {
  const std::scoped_lock lock(mutex_);
  if (state_ != State::serving) return;
  state_ = State::dismissing;
  listeners_.clear();
  for (const auto& worker : workers_) worker->dismiss_clients();
}

void Relay::stop() {
  std::unique_lock lock(mutex_);
  const State before = std::exchange(state_, State::stopped);
  listeners_.clear();
  peer_listener_.reset();
  lock.unlock();
  if (before == State::stopped) return;

  broker_watch_.reset();
  for (const auto& worker : workers_) worker->stop();
  for (const auto& worker : workers_) worker->join();
  if (before != State::waiting) shared_.coordinator.log().on_progress([] {});
}

std::vector<const RequestStats*> Relay::request_stats() const {
  std::vector<const RequestStats*> stats;
  stats.reserve(workers_.size());
  for (const auto& worker : workers_) stats.push_back(&worker->stats());
  return stats;
}

uint16_t Relay::open_port(BrokerId broker, const Endpoint& endpoint) {
  const std::scoped_lock lock(mutex_);
  if (state_ >= State::dismissing) throw std::runtime_error("dogear is stopping");
  Listener& listener = listeners_.try_emplace(broker, workers_.front()->loop(), endpoint).first->second;
  if (state_ == State::serving) {
    accept_on(listener, broker);
    spdlog::info("broker {} is new, and served on {}", broker, Endpoint{endpoint.host, listener.port()}.text());
  }
  return listener.port();
}

void Relay::accept_on(Listener& listener, BrokerId broker) {
  listener.start([this, broker](int accepted) {
    // A client takes one for itself and one for its broker. Links between instances must still find some.
    if (auto descriptors = admit(accepted, 2, shared_.peers != nullptr ? descriptors_ / 2 : 0))
      next_worker().take(accepted, std::move(*descriptors), broker);
  });
}

// At once, since a burst that waited for a worker would use up descriptors meanwhile.
std::optional<Descriptors> Relay::admit(int accepted, size_t count, size_t spare) {
  if (auto descriptors = Descriptors::take(count, spare)) return descriptors;
  ::close(accepted);
  if (const auto now = std::chrono::steady_clock::now(); now >= next_warning_) {
    next_warning_ = now + std::chrono::seconds{10};
    spdlog::warn("refusing connections: {} are open, which is all that the limit on open files allows; raise it",
                 connections());
  }
  return std::nullopt;
}

}  // namespace dogear::relay
