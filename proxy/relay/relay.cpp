#include "proxy/relay/relay.h"

#include <spdlog/spdlog.h>

namespace dogear::relay {

Relay::Relay(const Settings& settings, shards::Shards& shards, const Security& security)
    : brokers_(settings.addresses,
               [this](BrokerId broker, const Endpoint& endpoint) { return open_port(broker, endpoint); }),
      services_{brokers_,       shards, security, settings.limits, settings.mirror, settings.proxy_protocol,
                settings.faults} {
  while (workers_.size() < settings.threads) workers_.push_back(std::make_unique<Worker>(services_));
  bootstrap_port_ = open_port(Brokers::unknown, settings.addresses.listen);
  if (settings.peer_port) peer_listener_.emplace(workers_.front()->loop(), *settings.peer_port);
}

Relay::~Relay() { stop(); }

void Relay::start(const ApiTable& apis, const Peers* peers) {
  services_.peers = peers;
  services_.apis = apis;
  services_.shards.log().on_progress([this] {
    for (const auto& worker : workers_) worker->log_progressed();
  });
  const std::scoped_lock lock(mutex_);
  state_ = State::serving;
  for (auto& [broker, listener] : listeners_) accept_on(listener, broker);
  if (peer_listener_) peer_listener_->start([this](int accepted) { next_worker().take_peer(accepted); });
}

void Relay::stop() {
  std::unique_lock lock(mutex_);
  const State before = std::exchange(state_, State::stopped);
  listeners_.clear();
  peer_listener_.reset();
  lock.unlock();
  if (before == State::stopped) return;

  for (const auto& worker : workers_) worker->stop();
  for (const auto& worker : workers_) worker->join();
  if (before == State::serving) services_.shards.log().on_progress([] {});
}

std::vector<const RequestStats*> Relay::request_stats() const {
  std::vector<const RequestStats*> stats;
  stats.reserve(workers_.size());
  for (const auto& worker : workers_) stats.push_back(&worker->stats());
  return stats;
}

uint16_t Relay::open_port(BrokerId broker, const Endpoint& endpoint) {
  const std::scoped_lock lock(mutex_);
  if (state_ == State::stopped) throw std::runtime_error("dogear is stopping");
  Listener& listener = listeners_.try_emplace(broker, workers_.front()->loop(), endpoint).first->second;
  if (state_ == State::serving) {
    accept_on(listener, broker);
    spdlog::info("broker {} is new, and served on {}", broker, Endpoint{endpoint.host, listener.port()}.text());
  }
  return listener.port();
}

void Relay::accept_on(Listener& listener, BrokerId broker) {
  listener.start([this, broker](int accepted) { next_worker().take(accepted, broker); });
}

}  // namespace dogear::relay
