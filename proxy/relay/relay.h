#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "proxy/relay/broker_watch.h"
#include "proxy/relay/closing_steps.h"
#include "proxy/relay/worker.h"

namespace dogear::relay {

// The side of dogear that Kafka's clients see: a bootstrap port, a port for each broker, and the threads behind them.
class Relay {
 public:
  struct Settings {
    Addresses addresses;
    size_t threads = 1;
    Limits limits;

    bool proxy_protocol = false;
    std::optional<Endpoint> peer_port;
    faults::Faults* faults = nullptr;
    size_t descriptors = 0;  // how many file descriptors connections may use
  };

  // Takes the bootstrap port, or throws. Clients that connect wait until `start`.
  Relay(const Settings& settings, coordinator::Coordinator& coordinator, const Security& security,
        KeptSockets taken_over = {});
  ~Relay();

  Brokers& brokers() { return brokers_; }
  const Brokers& brokers() const { return brokers_; }
  uint16_t bootstrap_port() const { return bootstrap_port_; }
  size_t connections() const { return shared_.connections; }
  std::vector<const RequestStats*> request_stats() const;

  // Begins to accept clients. The coordinator must have started. `peers` is null with the local log.
  void start(const coordinator::VersionTable& apis, const OtherInstances* peers);

  // Closes the clients' ports, and each client's connection once it has its replies. Other instances are still served.
  void dismiss_clients();

  // Closes the ports, lets requests in flight finish, and closes the connections.
  void stop();

  // For a restart: from now on, `stop` leaves the ports and the clients' connections open, for `take_kept`.
  void keep_sockets() { at_stop_ = ClientSockets::keep; }
  KeptSockets take_kept() { return std::move(kept_); }

 private:
  uint16_t open_port(BrokerId broker, const Endpoint& endpoint);
  Listener listen_on(const Endpoint& endpoint);
  void resume_connections();
  Worker& next_worker() { return *workers_[next_worker_++ % workers_.size()]; }
  void accept_on(Listener& listener, BrokerId broker);
  std::optional<Descriptors> admit(int accepted, size_t count, size_t spare);

  enum class State { waiting, serving, dismissing, stopped };

  Brokers brokers_;
  Shared shared_;
  std::vector<std::unique_ptr<Worker>> workers_;
  size_t next_worker_ = 0;  // all listeners run on the first worker's thread

  const size_t descriptors_;
  std::chrono::steady_clock::time_point next_warning_;
  std::optional<BrokerWatch> broker_watch_;

  std::mutex mutex_;
  State state_ = State::waiting;
  std::map<BrokerId, Listener> listeners_;
  std::optional<Listener> peer_listener_;
  uint16_t bootstrap_port_ = 0;

  const std::string listen_host_;
  ClientSockets at_stop_ = ClientSockets::close;
  KeptSockets taken_over_;  // from the previous process, and not yet in use
  KeptSockets kept_;        // for the next process
  std::optional<ClosingSteps> to_close_;
  std::unique_ptr<BackgroundThread> closer_;
};

}  // namespace dogear::relay
