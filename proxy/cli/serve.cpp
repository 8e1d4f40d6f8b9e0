#include "proxy/cli/serve.h"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "proxy/admin/retention_keeper.h"
#include "proxy/admin/routes.h"
#include "proxy/admin/snapshots.h"
#include "proxy/cli/storage.h"
#include "proxy/relay/faults/rules.h"
#include "proxy/relay/peers/link.h"
#include "proxy/relay/relay.h"
#include "proxy/shards/lag_watch.h"
#include "proxy/shards/settings_follower.h"

namespace dogear::cli {

using namespace std::chrono_literals;
using admin::Routes;

namespace {

constexpr auto broker_refresh_interval = 2s;
constexpr auto settings_refresh_interval = 30s;

// Takes SIGTERM, SIGINT and SIGHUP from every thread that is started later, for the main thread to wait on.
class Signals {
 public:
  Signals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    std::ignore = std::signal(SIGPIPE, SIG_IGN);  // splice has no MSG_NOSIGNAL
  }

  // Negative if none came.
  int wait(std::chrono::milliseconds time) const {
    const timespec timeout{time / 1s, std::chrono::nanoseconds{time % 1s}.count()};
    return sigtimedwait(&signals_, nullptr, &timeout);
  }

 private:
  sigset_t signals_{};
};

// Each client takes two descriptors, and the usual soft limit is 1,024. Gives how many are for connections. The rest
// are for the log, the HTTP port, and the ports and dogear's own connections of each broker.
size_t claim_descriptors() {
  constexpr size_t least_reserve = 384;
  constexpr size_t largest_reserve = 4096;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  getrlimit(RLIMIT_NOFILE, &limit);
  const size_t all = limit.rlim_cur;
  return all - std::min(std::clamp(all / 16, least_reserve, largest_reserve), all - all / 4);
}

size_t core_count() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

// The parts of a running instance, in the order of their dependencies.
class Instance {
 public:
  Instance(const Config& config, size_t descriptors)
      : config_(config),
        security_(config.tls),
        client_(config.bootstrap_list(), config.client),
        settings_(client_, config.coordinator),
        shards_(config.partitions(), config.adoption,
                config.faults || config.ephemeral ? shards::Shards::Recording::on : shards::Shards::Recording::off),
        mirror_(shards_, client_, config.mirror, std::chrono::seconds{config.limits.unknown_topic_seconds}),
        lag_(shards_, client_, config.lag_interval),
        services_{
            shards_, mirror_, client_, lag_, stopping_.get_token(), {config.metrics_groups, config.metrics_series}},
        routes_(services_, admin::Guard{config.http_token}),
        relay_({config.addresses(), config.threads != 0 ? config.threads : core_count(), config.limits, config.mirror,
                config.proxy_protocol, config.peer, config.faults ? &faults_ : nullptr, descriptors},
               shards_, security_) {
    services_.relay = &relay_;
    if (config.faults) services_.faults = &faults_;
    if (config.faults || config.ephemeral) services_.snapshots = &snapshots_;
    http_.emplace(admin::HttpServer::Settings{
        config.http, config.limits.http_body_bytes, config.limits.import_bytes,
        std::bind_front(&Routes::takes_a_file, &routes_), [this] { return security_.for_http(); },
        std::bind_front(&Routes::answer_at_once, &routes_), std::bind_front(&Routes::answer, &routes_)});
    storage_.emplace(config, shards_);
  }

  Instance(Instance&&) = delete;
  ~Instance() { halt(); }

  // Gives what it is waiting for, if it is not ready yet.
  std::expected<void, std::string> try_start() {
    if (!follower_.joinable()) {
      if (auto connected = connect(); !connected) return connected;
    }
    if (!storage_->ready()) return std::unexpected("some partitions of the replicated log have no owner yet");
    routes_.enter(Routes::Phase::serving);
    retention_.emplace(services_);
    const std::string http = relay::Endpoint{config_.http.host, http_->port()}.text();
    spdlog::info("serving on {}, in front of cluster {} with {} brokers; HTTP on {}",
                 relay::Endpoint{config_.listen.host, relay_.bootstrap_port()}.text(), cluster_.id,
                 cluster_.brokers.size(), http);
    if (config_.faults) spdlog::warn("faults are enabled: whoever can use the HTTP port can make requests fail");
    if (config_.ephemeral) announce(http);
    return {};
  }

  void reload_certificates() {
    try {
      const relay::Security trial(config_.tls);  // so that a bad file changes nothing
      if (config_.tls.to_brokers) {
        client_.reload();
        storage_->reload_certificates();
      }
      security_.reload();

      spdlog::info("reloaded the certificates");
    } catch (const std::exception& error) {
      spdlog::error("keeping the certificates that are loaded: {}", error.what());
    }
  }

  void stop() {
    spdlog::info("stopping");
    halt();
    storage_->close();
  }

 private:
  std::expected<void, std::string> connect() {
    const auto apis = check_versions(config_, security_);
    if (!apis) return std::unexpected(apis.error());
    const auto cluster = client_.describe();
    if (!cluster) return std::unexpected(cluster.error().message);
    cluster_ = *cluster;
    if (auto opened = storage_->connect(client_, cluster_.id); !opened) return opened;

    client_.expect_cluster(cluster_.id);
    if (const auto opened = open_ports(cluster_.brokers); !opened) throw std::runtime_error(opened.error());
    services_.local_log = storage_->local();
    if (const shards::Directory* directory = storage_->directory()) {
      services_.peers = &peers_.emplace(*directory, security_, config_.peer_secret, cluster_.id + "/" + config_.topic,
                                        std::bind_front(&Routes::answer_peer, &routes_));
    }
    storage_->start(settings_of(cluster_.brokers));
    services_.brokers = cluster_.brokers.size();
    mirror_.start();
    lag_.start();
    relay_.start(*apis, cluster_.id, services_.peers);
    follower_ = std::jthread([this](const std::stop_token& stop) { follow_cluster(stop); });
    return {};
  }

  // Gives one failure, if there are any.
  std::expected<void, std::string> open_ports(const std::vector<cluster::Broker>& listed) {
    std::expected<void, std::string> outcome;
    std::set<BrokerId> ids;
    relay::Brokers& brokers = relay_.brokers();
    for (const auto& [id, host, port] : listed) {
      ids.insert(id);
      const auto address = config_.client_has_own_listener() ? brokers.expect(id, {host, static_cast<uint16_t>(port)})
                                                             : brokers.learn(id, host, port);
      if (!address && outcome) outcome = std::unexpected(address.error());
    }
    brokers.set_listed(std::move(ids));
    return outcome;
  }

  // One line on standard output, for the test that has started this instance.
  void announce(const std::string& http) const {
    relay::Endpoint bootstrap = config_.addresses().advertise;
    if (bootstrap.port == 0) bootstrap.port = relay_.bootstrap_port();
    fmt::print("{}\n", boost::json::serialize(
                           boost::json::object{{"bootstrap", bootstrap.text()}, {"http", http}, {"pid", getpid()}}));
    std::ignore = std::fflush(stdout);
  }

  groups::Settings settings_of(const std::vector<cluster::Broker>& brokers) {
    groups::Settings settings = settings_.read(brokers);
    settings.max_members = config_.limits.members;
    settings.replicated = config_.storage == Config::Storage::replicated;
    settings.isolated = config_.ephemeral;
    settings.history_age = config_.history_age;
    settings.history_bytes = config_.history_bytes / config_.partitions();
    return settings;
  }

  void halt() {
    routes_.enter(Routes::Phase::stopping);
    follower_.request_stop();
    stopping_.request_stop();
    // Other instances should not wait for this one's clients. Without any, the mirror's last round comes after them.
    if (!storage_ || !storage_->has_successors()) relay_.stop();
    mirror_.stop();
    if (storage_) storage_->hand_over();
    relay_.stop();
    client_.interrupt();
    http_.reset();
    retention_.reset();
    if (peers_) peers_->calls.join();
    lag_.stop();
    follower_ = {};
    shards_.stop();
  }

  // Clients' own requests reveal most changes, but not the move of a broker that they can no longer reach.
  void follow_cluster(const std::stop_token& stop) {
    std::string reported;
    auto settings_read = std::chrono::steady_clock::now();
    for (shards::Alarm alarm; alarm.wait_until(std::chrono::steady_clock::now() + broker_refresh_interval, stop);) {
      const auto cluster = client_.describe();
      if (!cluster || cluster->id != cluster_.id) continue;
      services_.brokers = cluster->brokers.size();
      if (const auto opened = open_ports(cluster->brokers);
          !opened && std::exchange(reported, opened.error()) != opened.error())
        spdlog::error("{}. Clients cannot see it.", opened.error());
      settings_.read_for_groups(shards_);
      if (std::chrono::steady_clock::now() < settings_read + settings_refresh_interval) continue;
      shards_.configure(settings_of(cluster->brokers));
      settings_read = std::chrono::steady_clock::now();
    }
  }

  const Config& config_;
  std::stop_source stopping_;
  relay::Security security_;
  cluster::Client client_;
  cluster::Description cluster_;  // as it was at the start
  shards::SettingsFollower settings_;
  shards::Shards shards_;
  std::optional<Storage> storage_;
  std::optional<relay::Peers> peers_;
  shards::Mirror mirror_;
  shards::LagWatch lag_;
  relay::Faults faults_;
  admin::Snapshots snapshots_;
  admin::Services services_;
  Routes routes_;
  relay::Relay relay_;
  std::optional<admin::HttpServer> http_;
  std::optional<admin::RetentionKeeper> retention_;
  std::jthread follower_;
};

}  // namespace

std::expected<relay::ApiTable, std::string> check_versions(const Config& config, const relay::Security& security) {
  std::string failure;
  for (const relay::Endpoint& broker : config.upstream) {
    relay::ApiTable apis;
    try {
      apis = relay::ApiTable::ask(broker, security.for_own_connection());
    } catch (const std::runtime_error& error) {
      failure = fmt::format("{}: {}", broker.text(), error.what());
      continue;
    }
    if (apis.missing().empty()) return apis;
    throw std::runtime_error(fmt::format("the broker at {} is too old: it lacks {}; dogear needs Kafka 3.1 or later",
                                         broker.text(), fmt::join(apis.missing(), ", ")));
  }
  return std::unexpected(failure);
}

void serve(Config config) {
  const Signals signals;
  const size_t descriptors = claim_descriptors();
  config.read_server_secrets();
  if (config.peer && config.peer_secret.size() < 16)
    spdlog::warn("the peer secret is short enough to be guessed; use 16 characters or more");

  Instance instance(config, descriptors);
  const auto told_to_stop_within = [&](std::chrono::milliseconds time) {
    const int signal = signals.wait(time);
    if (signal == SIGHUP) instance.reload_certificates();
    return signal > 0 && signal != SIGHUP;
  };
  // A replicated log takes a moment to be shared out, which is nothing to warn of.
  auto next_report = std::chrono::steady_clock::now() + (config.storage == Config::Storage::local ? 0s : 5s);
  for (auto started = instance.try_start(); !started; started = instance.try_start()) {
    if (std::chrono::steady_clock::now() >= next_report) {
      spdlog::warn("waiting for the cluster: {}", started.error());
      next_report = std::chrono::steady_clock::now() + 10s;
    }
    if (told_to_stop_within(100ms)) return;
  }
  while (!told_to_stop_within(1h)) {
  }
  instance.stop();
}

}  // namespace dogear::cli
