#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <vector>

#include "proxy/coordinator/coordinator.h"
#include "proxy/faults/rules.h"
#include "proxy/net/descriptors.h"
#include "proxy/net/security.h"
#include "proxy/net/socket.h"
#include "proxy/relay/brokers.h"
#include "proxy/relay/kept_sockets.h"
#include "proxy/relay/request_stats.h"

namespace dogear::relay {

class Connection;
class OtherInstances;

// What all sessions share.
struct Shared {
  Brokers& brokers;
  coordinator::Coordinator& coordinator;
  const Security& security;
  Limits limits;

  bool proxy_protocol = false;
  faults::Faults* faults = nullptr;       // with --enable-faults
  const OtherInstances* peers = nullptr;  // with the replicated log
  coordinator::VersionTable apis;         // for a client that does not ask its own broker

  mutable std::atomic<size_t> connections = 0;
  mutable std::atomic<size_t> buffered_request_bytes = 0;
};

enum class ClientSockets { close, keep };

// One network thread and the sessions on it.
class Worker {
 public:
  explicit Worker(const Shared& shared);
  ~Worker();

  // These may be called from any thread.
  void take(int accepted, Descriptors descriptors, BrokerId broker);
  void resume(KeptConnection connection, Descriptors descriptors);
  void take_peer(int accepted, Descriptors descriptors);
  void log_progressed();    // sends the replies whose writes have become durable
  void follow_instances();  // from now on, tells connections when an instance may be unreachable
  void dismiss_clients();   // closes their connections between requests
  void stop(ClientSockets sockets = ClientSockets::close);  // lets requests in flight finish, briefly
  void join();
  std::vector<KeptConnection> take_kept() { return std::move(kept_); }  // after `join`
  const RequestStats& stats() const { return stats_; }

  // These are for its own sessions.
  RequestStats& stats() { return stats_; }
  Loop& loop() { return loop_; }
  const Shared& shared() const { return shared_; }
  Environment& environment() const { return shared_.coordinator.environment(); }
  coordinator::TopicCatalog& topics_on(BrokerId broker) { return catalogs_[broker]; }
  void release_when_durable(Connection& connection);
  void flush_soon(Connection& connection);
  void remove(Connection& connection);

  // Destroys it later, since one of its own coroutines may be running.
  void dispose(auto object) {
    if (object) loop_.post([removed = std::move(object)] {});
  }

 private:
  void accept(int accepted, Descriptors descriptors, std::function<std::unique_ptr<Connection>(Socket)> make);
  void release_replies();
  Task<> check_each_second();
  Task<> report_instance_changes();
  Task<> close_idle_clients();
  Task<> shut_down(ClientSockets sockets);

  const Shared& shared_;
  RequestStats stats_;
  Loop loop_;
  std::map<BrokerId, coordinator::TopicCatalog> catalogs_;
  uint64_t accepted_ = 0;
  std::vector<KeptConnection> kept_;
  std::map<uint64_t, std::unique_ptr<Connection>> connections_;  // by their numbers
  std::vector<Connection*> holding_;
  std::vector<Connection*> unflushed_;
  std::atomic<bool> wants_progress_ = false;
  bool has_dismissed_ = false;
  bool stopping_ = false;
  Task<> background_;
  Task<> following_;
  Task<> dismissing_;
  std::unique_ptr<BackgroundThread> thread_ = environment().make_thread("network");
};

}  // namespace dogear::relay
