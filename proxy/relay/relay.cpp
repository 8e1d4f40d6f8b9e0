#include "proxy/relay/relay.h"

#include <fcntl.h>
#include <unistd.h>

#include <spdlog/spdlog.h>

namespace dogear::relay {
namespace {

// Resumed connections reach their brokers in batches, since a broker's accept queue holds only 50 by default.
constexpr int resumed_together = 16;
constexpr std::chrono::milliseconds resuming_interval{10};

}  // namespace

Relay::Relay(const Settings& settings, coordinator::Coordinator& coordinator, const Security& security,
             KeptSockets taken_over)
    : brokers_(settings.addresses,
               [this](BrokerId broker, const Endpoint& endpoint) { return open_port(broker, endpoint); }),
      shared_{brokers_, coordinator, security, settings.limits, settings.proxy_protocol, settings.faults},
      descriptors_(settings.descriptors),
      listen_host_(settings.addresses.listen.host),
      taken_over_(std::move(taken_over)) {
  Descriptors::set_total(descriptors_);
  std::erase_if(taken_over_.ports, [&](const KeptPort& port) { return port.endpoint.host != listen_host_; });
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
  taken_over_.ports.clear();
  resume_connections();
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
  if (at_stop_ == ClientSockets::keep) {
    for (const auto& [broker, listener] : listeners_) {
      if (OwnedDescriptor copy{fcntl(listener.descriptor(), F_DUPFD_CLOEXEC, 0)})
        kept_.ports.push_back({std::move(copy), {listen_host_, listener.port()}});
    }
  }
  listeners_.clear();
  peer_listener_.reset();
  lock.unlock();
  if (before == State::stopped) return;

  broker_watch_.reset();
  closer_.reset();
  to_close_.reset();
  for (const auto& worker : workers_) worker->stop(at_stop_);
  for (const auto& worker : workers_) {
    worker->join();
    std::ranges::move(worker->take_kept(), std::back_inserter(kept_.connections));
  }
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
  Listener& listener = listeners_.contains(broker) ? listeners_.at(broker)
                                                   : listeners_.emplace(broker, listen_on(endpoint)).first->second;
  if (state_ == State::serving) {
    accept_on(listener, broker);
    spdlog::info("broker {} is new, and served on {}", broker, Endpoint{endpoint.host, listener.port()}.text());
  }
  return listener.port();
}

Listener Relay::listen_on(const Endpoint& endpoint) {
  Loop& loop = workers_.front()->loop();
  const auto open = std::ranges::find(taken_over_.ports, endpoint, &KeptPort::endpoint);
  if (open == taken_over_.ports.end() || !open->socket) return {loop, endpoint};
  return {loop, open->socket.release()};
}

// Runs before any port accepts, so nothing else is using `next_worker`.
void Relay::resume_connections() {
  std::map<BrokerId, std::vector<OwnedDescriptor>> others;
  for (int resumed = 0; KeptConnection & one : std::exchange(taken_over_.connections, {})) {
    if (!one.can_resume || shared_.security.for_clients()) {
      others[one.broker].push_back(std::move(one.socket));
    } else if (auto descriptors = Descriptors::take(2)) {
      one.pause = resumed++ / resumed_together * resuming_interval;
      next_worker().resume(std::move(one), std::move(*descriptors));
    }
  }
  if (others.empty()) return;
  to_close_.emplace(std::move(others));
  closer_ = shared_.coordinator.environment().make_thread("hand-over");
  closer_->start({}, [this](const std::stop_token&) {
    if (const auto pause = to_close_->take()) return shared_.coordinator.environment().now() + *pause;
    spdlog::info("closed the connections that could not be resumed");
    return never;
  });
}

void Relay::accept_on(Listener& listener, BrokerId broker) {
  listener.start([this, broker](int accepted) {
    // A client needs two descriptors: its own and its broker's. With peers, half of all are kept for the links.
    if (auto descriptors = admit(accepted, 2, shared_.peers != nullptr ? descriptors_ / 2 : 0))
      next_worker().take(accepted, std::move(*descriptors), broker);
  });
}

// Reserves descriptors for a new connection, or closes it. This is done on accepting, since a burst of connections that
// waited for a worker would use up descriptors meanwhile.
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
