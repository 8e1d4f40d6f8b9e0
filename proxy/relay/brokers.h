#pragma once

#include <expected>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "protocol/types.h"
#include "proxy/relay/net/endpoint.h"

namespace dogear::relay {

// Where dogear listens, and what it tells clients.
struct Addresses {
  std::vector<Endpoint> upstream;
  Endpoint listen;                            // with port 0, every port is any that is free
  Endpoint advertise;                         // stands for `listen`; brokers' ports are as far from it
  std::map<BrokerId, uint16_t> broker_ports;  // in place of the listen port + 1 + the id
};

// The cluster's brokers: where each really is, and the one address that clients are given for it. Thread-safe.
class Brokers {
 public:
  static constexpr BrokerId unknown = -1;

  struct Target {
    BrokerId id = unknown;
    Endpoint endpoint;
  };

  // Starts listening for a broker and gives the port, or throws.
  using OpenPort = std::function<uint16_t(BrokerId, const Endpoint&)>;

  Brokers(Addresses addresses, OpenPort open_port)
      : addresses_(std::move(addresses)), open_port_(std::move(open_port)) {}

  // Notes where a broker is, and gives its address for clients, which by then listens. The error says why it does not.
  std::expected<Endpoint, std::string> learn(BrokerId id, const std::string& host, int32_t port);

  // The same for what a response reveals: the first failure for a broker is logged.
  std::optional<Endpoint> translate(BrokerId id, const std::string& host, int32_t port);

  // What to try, in order, for a client of that broker's port, or of the bootstrap port if the id is `unknown`.
  std::vector<Target> targets(BrokerId id) const;

  // The bootstrap port stays with the last broker that worked.
  void prefer(const Endpoint& endpoint);

 private:
  struct Broker {
    Endpoint real;
    std::optional<Endpoint> advertised;
    bool reported = false;
  };

  Endpoint open_port(BrokerId id) const;

  const Addresses addresses_;
  const OpenPort open_port_;
  mutable std::mutex mutex_;
  std::map<BrokerId, Broker> brokers_;
  Endpoint preferred_;
};

}  // namespace dogear::relay
