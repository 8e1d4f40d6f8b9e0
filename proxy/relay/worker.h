#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "proxy/relay/api_table.h"
#include "proxy/relay/brokers.h"
#include "proxy/relay/limits.h"
#include "proxy/relay/local/topics.h"
#include "proxy/relay/net/descriptors.h"
#include "proxy/relay/net/socket.h"
#include "proxy/relay/request_stats.h"
#include "proxy/relay/security.h"
#include "proxy/shards/shards.h"

namespace dogear::relay {

class Connection;
class Faults;
struct Peers;

// What all sessions share.
struct Services {
  Brokers& brokers;
  shards::Shards& shards;
  const Security& security;
  Limits limits;
  bool mirror = false;
  bool proxy_protocol = false;
  Faults* faults = nullptr;      // with --enable-faults
  const Peers* peers = nullptr;  // with the replicated log
  ApiTable apis;                 // for a client that does not ask its own broker
  std::string cluster_id;
  mutable std::atomic<size_t> connections = 0;
  mutable std::atomic<size_t> buffered_request_bytes = 0;
};

// One network thread and the sessions on it.
class Worker {
 public:
  explicit Worker(const Services& services);
  ~Worker();

  // These may be called from any thread.
  void take(int accepted, Descriptors descriptors, BrokerId broker);
  void take_peer(int accepted, Descriptors descriptors);
  void log_progressed();
  void stop();  // lets requests in flight finish, briefly
  void join();
  const RequestStats& stats() const { return stats_; }

  // These are for its own sessions.
  RequestStats& stats() { return stats_; }
  Loop& loop() { return loop_; }
  const Services& services() const { return services_; }
  TopicCatalog& topics_on(BrokerId broker) { return catalogs_[broker]; }
  void release_when_durable(Connection& connection);
  void flush_soon(Connection& connection);
  void remove(Connection& connection);

  // Destroys it later, since one of its own coroutines may be running.
  void dispose(auto object) {
    if (object) loop_.post([doomed = std::move(object)] {});
  }

 private:
  template <class Kind>
  void accept(int accepted, Descriptors descriptors, auto... arguments);
  void release_replies();
  Task<> tidy_up();
  Task<> wind_down();

  const Services& services_;
  RequestStats stats_;
  Loop loop_;
  std::map<BrokerId, TopicCatalog> catalogs_;
  absl::flat_hash_map<Connection*, std::unique_ptr<Connection>> connections_;
  std::vector<Connection*> holding_;
  std::vector<Connection*> unflushed_;
  std::atomic<bool> wants_progress_ = false;
  bool stopping_ = false;
  Task<> background_;
  std::thread thread_;
};

}  // namespace dogear::relay
