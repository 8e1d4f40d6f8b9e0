#include "proxy/cluster/rdkafka/client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "proxy/cluster/rdkafka/calls.h"
#include "proxy/cluster/rdkafka/masking.h"

namespace dogear::cluster {
namespace {

constexpr int metadata_timeout_ms = 1000;

Addresses addresses_of(const std::vector<Broker>& brokers) {
  Addresses addresses;
  for (const Broker& broker : brokers) {
    const bool is_ipv6 = broker.host.contains(':');
    addresses.insert(fmt::format("{}:{}", is_ipv6 ? fmt::format("[{}]", broker.host) : broker.host, broker.port));
  }
  return addresses;
}

int open_socket(int domain, int type, int protocol, void* /*client*/) {
  const int descriptor = socket(domain, type | SOCK_CLOEXEC, protocol);
  const unsigned timeout = std::chrono::milliseconds{delivery_timeout}.count();
  if (descriptor >= 0) setsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout, sizeof timeout);
  return descriptor;
}

}  // namespace

Client::Client(const std::string& bootstrap, Properties properties) : properties_(std::move(properties)) {
  properties_.merge(Properties{{"client.id", "dogear"},
                               {"enable.auto.commit", "false"},
                               {"enable.metrics.push", "false"},
                               {"receive.message.max.bytes", "1000000000"},  // a group's offsets come in one answer
                               {"reconnect.backoff.max.ms", "1000"}});
  if (!properties_.contains("metadata.broker.list")) properties_.try_emplace("bootstrap.servers", bootstrap);
  handle_ = connect();
}

// The handle gets no group id, or it would keep asking for that group's coordinator.
Client::Handle Client::connect() {
  Configuration configuration;
  for (const auto& [name, value] : properties_) {
    if (name != "group.id") configuration.set(name, value);
  }

  rd_kafka_conf_set_opaque(configuration.get(), this);
  rd_kafka_conf_set_socket_cb(configuration.get(), open_socket);
  rd_kafka_conf_set_error_cb(configuration.get(), [](rd_kafka_t*, int code, const char* reason, void* self) {
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;
    std::string problem = masked_line(reason);
    // This is said only once, and the connections that are open work on until their token ends.
    if (problem.contains(token_failure)) spdlog::warn("dogear's own client: {}", problem);
    static_cast<Client*>(self)->coordinators_.forget_all();  // the broker may be gone for good
    static_cast<Client*>(self)->remember(std::move(problem));
  });

  return configuration.create(RD_KAFKA_CONSUMER);
}

Client::Handle Client::handle() {
  const std::scoped_lock lock(mutex_);
  return handle_;
}

void Client::reload() {
  Handle fresh = connect();
  const std::scoped_lock lock(mutex_);
  handle_.swap(fresh);
  added_.clear();
  add_bootstrap_servers(handle_.get(), addresses_, added_);
}

Addresses Client::addresses() {
  const std::scoped_lock lock(mutex_);
  return addresses_;
}

void Client::learn(Addresses addresses) {
  const std::scoped_lock lock(mutex_);
  if (addresses != addresses_) coordinators_.forget_all();
  addresses_ = std::move(addresses);
  add_bootstrap_servers(handle_.get(), addresses_, added_);
}

void Client::serve_callbacks(const Handle& handle) { rd_kafka_poll(handle.get(), 0); }

Client::~Client() = default;

// DescribeCluster would go to the broker that was last named controller, and wait for it even if it has moved.
Result<Description> Client::describe() {
  if (interrupted_) return std::unexpected(Failure{Error::request_timed_out, "dogear is stopping"});
  const rd_kafka_metadata_t* found = nullptr;
  const Handle used = handle();
  const rd_kafka_resp_err_t code =
      rd_kafka_metadata(used.get(), /*all_topics=*/0, nullptr, &found, metadata_timeout_ms);
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(found);
  serve_callbacks(used);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return std::unexpected(explain(failure(code)));
  remember("");

  char* id = rd_kafka_clusterid(used.get(), 0);
  Description description{.id = id != nullptr ? id : ""};
  rd_kafka_mem_free(used.get(), id);
  for (const auto& broker : std::span(metadata->brokers, metadata->broker_cnt)) {
    description.brokers.push_back({broker.id, broker.host, broker.port});
  }
  if (description.id.empty() || description.brokers.empty()) {
    return std::unexpected(Failure{Error::leader_not_available, "the cluster has no brokers yet"});
  }
  std::ranges::sort(description.brokers, {}, &Broker::id);
  learn(addresses_of(description.brokers));
  return description;
}

Result<void> Client::check_cluster() {
  const Result<Description> description = describe();
  if (!description) return std::unexpected(description.error());
  if (description->id == cluster_id_) return {};
  return std::unexpected(
      Failure{.message = fmt::format("the upstream is now cluster {}, not {}", description->id, cluster_id_)});
}

Result<Properties> Client::broker_properties(BrokerId broker, const std::vector<std::string>& names) {
  Result<Properties> all = properties_of(RD_KAFKA_RESOURCE_BROKER, fmt::to_string(broker));
  if (all) std::erase_if(*all, [&](const auto& one) { return std::ranges::find(names, one.first) == names.end(); });
  return all;
}

Result<Properties> Client::topic_properties(const std::string& topic) {
  return properties_of(RD_KAFKA_RESOURCE_TOPIC, topic);
}

Result<Properties> Client::properties_of(int type, const std::string& name) {
  const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> asked(
      rd_kafka_ConfigResource_new(static_cast<rd_kafka_ResourceType_t>(type), name.c_str()));
  if (!asked) return std::unexpected(failure(RD_KAFKA_RESP_ERR_INVALID_REQUEST, "an empty name has no settings"));
  const Result<Event> event = call(*this, call_timeout, [&](auto* handle, auto* options, auto* queue) {
    auto* one = asked.get();
    rd_kafka_DescribeConfigs(handle, &one, 1, options, queue);
  });
  if (!event) return std::unexpected(event.error());

  Properties properties;
  const auto* result = rd_kafka_event_DescribeConfigs_result(event->get());
  for (const auto* resource : items(rd_kafka_DescribeConfigs_result_resources, result)) {
    if (const rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(resource)) {
      return std::unexpected(failure(code, rd_kafka_ConfigResource_error_string(resource)));
    }
    for (const auto* entry : items(rd_kafka_ConfigResource_configs, resource)) {
      if (const char* value = rd_kafka_ConfigEntry_value(entry)) properties[rd_kafka_ConfigEntry_name(entry)] = value;
    }
  }
  return properties;
}

void Client::remember(std::string problem) {
  const std::scoped_lock lock(mutex_);
  last_problem_ = std::move(problem);
}

Failure Client::explain(Failure cause) {
  const std::scoped_lock lock(mutex_);
  if (cause.error != Error::request_timed_out || last_problem_.empty()) return cause;
  return {cause.error, fmt::format("{} ({})", cause.message, last_problem_)};
}

}  // namespace dogear::cluster
