#include "proxy/relay/brokers.h"

#include <algorithm>

#include <spdlog/spdlog.h>

namespace dogear::relay {

std::expected<Endpoint, std::string> Brokers::learn(BrokerId id, const std::string& host, int32_t port) {
  const std::scoped_lock lock(mutex_);
  Broker& broker = brokers_[id];
  if (!broker.real || broker.real->host != host || broker.real->port != port) {
    const Endpoint endpoint{host, static_cast<uint16_t>(port)};
    if (broker.real) spdlog::info("broker {} has moved to {}", id, endpoint.text());
    broker.real = endpoint;
  }
  return advertise(id, broker);
}

std::expected<Endpoint, std::string> Brokers::expect(BrokerId id, const Endpoint& on_other_listener) {
  const std::scoped_lock lock(mutex_);
  Broker& broker = brokers_[id];
  // A broker that moves takes all its listeners along.
  const Endpoint before = std::exchange(broker.on_other_listener, on_other_listener);
  if (before.port != 0 && before != on_other_listener) broker.real.reset();
  return advertise(id, broker);
}

std::expected<Endpoint, std::string> Brokers::advertise(BrokerId id, Broker& broker) {
  if (broker.advertised) return *broker.advertised;
  try {
    broker.advertised = open_port(id);
  } catch (const std::runtime_error& error) {
    return std::unexpected(fmt::format("broker {} has no port: {}{}", id, error.what(),
                                       addresses_.single_port ? "" : "; [broker_ports] can give it another"));
  }
  return *broker.advertised;
}

std::optional<Endpoint> Brokers::translate(BrokerId id, const std::string& host, int32_t port) {
  auto advertised = learn(id, host, port);
  if (advertised) return std::move(*advertised);
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(brokers_[id].reported, true)) spdlog::error("{}. Clients cannot see it.", advertised.error());
  return std::nullopt;
}

Endpoint Brokers::open_port(BrokerId id) const {
  const Endpoint& bootstrap = addresses_.advertise;
  if (const auto& names = addresses_.broker_names)
    return {addresses_.name_of(id), names->port != 0 ? names->port : bootstrap.port};
  if (addresses_.single_port) {
    for (const auto& [other, broker] : brokers_) {
      if (broker.advertised && (listed_.empty() || listed_.contains(other)))
        throw std::runtime_error(fmt::format("--single-port serves broker {} alone", other));
    }
    return bootstrap;
  }
  const auto port = addresses_.port_of(id);
  if (!port) throw std::runtime_error(port.error());
  const uint16_t opened = open_port_(id, {addresses_.listen.host, *port});
  return {bootstrap.host, static_cast<uint16_t>(opened - addresses_.listen.port + (*port == 0 ? 0 : bootstrap.port))};
}

void Brokers::set_bootstrap_port(uint16_t port) {
  const std::scoped_lock lock(mutex_);
  if (addresses_.advertise.port == 0 && (addresses_.single_port || addresses_.broker_names))
    addresses_.advertise.port = port;
}

bool Brokers::set_advertised(const Endpoint& address) {
  const std::scoped_lock lock(mutex_);
  if (!addresses_.single_port) return false;
  addresses_.advertise = address;
  for (auto& [id, broker] : brokers_) {
    if (broker.advertised) broker.advertised = address;
  }
  return true;
}

BrokerId Brokers::named(std::string_view name) const {
  const std::scoped_lock lock(mutex_);
  return addresses_.broker_named(name).value_or(unknown);
}

std::map<BrokerId, bool> Brokers::unreachable(Instant now) const {
  // Clients that still want a broker try again within seconds.
  constexpr std::chrono::minutes memory{1};
  const std::scoped_lock lock(mutex_);
  std::map<BrokerId, bool> all;
  for (const auto& [id, broker] : brokers_) {
    const Instant failed = broker.activity.connect_failed;
    if (listed_.contains(id)) all[id] = failed != Instant{} && now < failed + memory;
  }
  return all;
}

std::vector<Brokers::Target> Brokers::targets(BrokerId id) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = brokers_.find(id); found != brokers_.end() && found->second.real)
    return {{id, *found->second.real, &found->second.activity}};

  // Known brokers come first: their ids are known, and an --upstream address may be a load balancer.
  std::vector<Target> all;
  all.reserve(brokers_.size() + addresses_.upstream.size());
  for (const auto& [known, broker] : brokers_) {
    if (broker.real) all.push_back({known, *broker.real, &broker.activity});
  }
  for (const Endpoint& seed : addresses_.upstream) {
    if (std::ranges::find(all, seed, &Target::endpoint) == all.end()) all.push_back({unknown, seed});
  }
  std::ranges::rotate(all, std::ranges::find(all, preferred_, &Target::endpoint));
  return all;
}

void Brokers::prefer(const Endpoint& endpoint) {
  const std::scoped_lock lock(mutex_);
  preferred_ = endpoint;
}

std::optional<Endpoint> Brokers::address_of(BrokerId id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = brokers_.find(id);
  return found != brokers_.end() ? found->second.real : std::nullopt;
}

void Brokers::watch(BrokerId id) {
  const std::scoped_lock lock(mutex_);
  watched_.insert(id);
}

std::set<BrokerId> Brokers::take_watched() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(watched_, {});
}

bool Brokers::take_heard(BrokerId id) {
  const std::scoped_lock lock(mutex_);
  const auto found = brokers_.find(id);
  return found != brokers_.end() && found->second.activity.heard.exchange(false);
}

bool Brokers::is_listed(BrokerId id) const {
  const std::scoped_lock lock(mutex_);
  return listed_.contains(id);
}

void Brokers::set_listed(std::set<BrokerId> ids) {
  const std::scoped_lock lock(mutex_);
  listed_ = std::move(ids);
}

bool Brokers::has_left(BrokerId id) const {
  const std::scoped_lock lock(mutex_);
  return id != unknown && !listed_.contains(id);
}

}  // namespace dogear::relay
