#pragma once

#include <atomic>
#include <expected>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "protocol/types.h"
#include "proxy/coordinator/connections.h"
#include "proxy/net/addresses.h"

namespace dogear::relay {

// The cluster's brokers: where each really is, and the one address that clients are given for it. Thread-safe.
class Brokers {
 public:
  static constexpr BrokerId unknown = coordinator::unknown_broker;

  // What clients' connections show of a broker.
  struct Activity {
    std::atomic<bool> heard = false;
    std::atomic<int> connections = 0;     // that are open, and have had a response
    std::atomic<Instant> connect_failed;  // when connecting last failed; reset by a success
  };

  struct Target {
    BrokerId id = unknown;
    Endpoint endpoint;
    Activity* activity = nullptr;  // null for an --upstream address
  };

  // Starts listening for a broker and gives the port, or throws.
  using OpenPort = std::function<uint16_t(BrokerId, const Endpoint&)>;

  Brokers(Addresses addresses, OpenPort open_port)
      : addresses_(std::move(addresses)), open_port_(std::move(open_port)) {}

  // Notes where a broker is, and gives its address for clients, which by then listens. The error says why it does not.
  std::expected<Endpoint, std::string> learn(BrokerId id, const std::string& host, int32_t port);

  // The same for what a response reveals: the first failure for a broker is logged.
  std::optional<Endpoint> translate(BrokerId id, const std::string& host, int32_t port);

  // Opens the port of a broker that only dogear's own client has seen, on a listener of its own. Clients are never
  // relayed to that listener, since it may need no login. Their responses will reveal the address on theirs.
  std::expected<Endpoint, std::string> expect(BrokerId id, const Endpoint& on_other_listener);

  // What to try, in order, for a client of that broker's port, or of the bootstrap port if the id is `unknown`. The
  // bootstrap port's brokers also stand in for one whose address has yet to be learned.
  std::vector<Target> targets(BrokerId id) const;

  // The bootstrap port stays with the last broker that worked.
  void prefer(const Endpoint& endpoint);

  std::optional<Endpoint> address_of(BrokerId id) const;

  // For brokers that share the bootstrap port. `set_advertised` works only with --single-port, and is false otherwise.
  void set_bootstrap_port(uint16_t port);
  bool set_advertised(const Endpoint& address);
  BrokerId named(std::string_view name) const;  // by the name that a client has given for TLS, or `unknown`

  // Of each broker that the cluster lists, whether the last connection to it has failed.
  std::map<BrokerId, bool> unreachable(Instant now) const;

  // For BrokerWatch. `watch` names a broker through which group requests come.
  void watch(BrokerId id);
  std::set<BrokerId> take_watched();
  bool take_heard(BrokerId id);  // whether it has answered since the last call; of `unknown`, never

  // The brokers in the cluster's latest metadata.
  void set_listed(std::set<BrokerId> ids);
  bool is_listed(BrokerId id) const;
  bool has_left(BrokerId id) const;  // false for `unknown`

 private:
  struct Broker {
    std::optional<Endpoint> real;
    Endpoint on_other_listener;
    mutable Activity activity;
    std::optional<Endpoint> advertised;
    bool reported = false;
  };

  std::expected<Endpoint, std::string> advertise(BrokerId id, Broker& broker);
  Endpoint open_port(BrokerId id) const;

  Addresses addresses_;
  const OpenPort open_port_;
  mutable std::mutex mutex_;
  std::map<BrokerId, Broker> brokers_;
  Endpoint preferred_;
  std::set<BrokerId> watched_;
  std::set<BrokerId> listed_;
};

}  // namespace dogear::relay
