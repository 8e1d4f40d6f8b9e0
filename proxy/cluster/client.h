#pragma once

#include <atomic>
#include <expected>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "protocol/types.h"

struct rd_kafka_s;

namespace dogear::cluster {

struct Failure {
  Error error = Error::unknown_server_error;  // a broker's code, or request_timed_out if no broker answered
  std::string message;
};

// In a failure's message, when the token server gave no token.
constexpr const char* token_failure = "Failed to acquire SASL OAUTHBEARER token";

template <class T>
using Result = std::expected<T, Failure>;

struct Broker {
  BrokerId id = -1;
  std::string host;
  int32_t port = -1;
};

struct Description {
  std::string id;
  std::vector<Broker> brokers;
};

using Addresses = std::set<std::string>;  // as in bootstrap.servers
using Properties = std::map<std::string, std::string>;

// dogear's own client of the cluster, which is never on a request's path. Calls block, and any thread may make them.
class Client {
 public:
  // Throws std::invalid_argument, naming the property that librdkafka refuses.
  Client(const std::string& bootstrap, Properties properties);
  ~Client();

  Result<Description> describe();

  // Of the brokers in the last description. The client falls back on them when its bootstrap servers are gone.
  Addresses addresses();
  void learn(Addresses addresses);

  // Another cluster at the same address would lack every topic, and must not be given this one's offsets.
  void expect_cluster(std::string id) { cluster_id_ = std::move(id); }  // before other threads use the client
  Result<void> check_cluster();

  // Those of `names` that the broker has a value for.
  Result<Properties> broker_properties(BrokerId broker, const std::vector<std::string>& names);

  // Those that are set for the group alone.
  Result<Properties> group_properties(const GroupId& group);

  // All that have a value, defaults included.
  Result<Properties> topic_properties(const std::string& topic);

  // With the bootstrap servers and dogear's defaults.
  const Properties& properties() const { return properties_; }

  // Connects anew, reading certificates again. Throws like the constructor, and then changes nothing.
  void reload() { replace(handle()); }

  // Makes calls fail at once, now and from now on.
  void interrupt() { interrupted_ = true; }

 private:
  friend class Calls;

  using Handle = std::shared_ptr<rd_kafka_s>;

  Result<Properties> properties_of(int type, const std::string& name,
                                   const std::function<bool(std::string_view, int)>& wanted);
  Handle connect();
  Handle handle();
  void replace(const Handle& stale);
  static void serve_callbacks(const Handle& handle);
  void remember(std::string problem);
  Failure explain(Failure cause);

  Properties properties_;
  std::string cluster_id_;
  std::atomic<bool> interrupted_ = false;
  std::mutex mutex_;
  std::string last_problem_;  // a timeout says nothing, while librdkafka's errors name the cause
  Handle handle_;
  Addresses addresses_;
  Addresses added_;  // to the handle's bootstrap servers
};

}  // namespace dogear::cluster
