#include "proxy/server/serve.h"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "base/cores.h"
#include "proxy/admin/http_api.h"
#include "proxy/admin/routes/fault_copies.h"
#include "proxy/admin/routes/import_steps.h"
#include "proxy/admin/routes/policy_sets.h"
#include "proxy/config/secrets.h"
#include "proxy/faults/rules.h"
#include "proxy/faults/snapshots.h"
#include "proxy/peers/peer_watch.h"
#include "proxy/relay/ask_versions.h"
#include "proxy/relay/relay.h"
#include "proxy/server/hand_over.h"
#include "proxy/server/storage.h"

namespace dogear::server {

using namespace config;
using namespace std::chrono_literals;
using admin::HttpApi;

namespace {

constexpr auto broker_refresh_interval = 2s;

// Blocks SIGTERM, SIGINT, SIGHUP and SIGUSR2 here and in all later threads, so that only `wait` receives them.
class Signals {
 public:
  Signals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    sigaddset(&signals_, SIGHUP);
    sigaddset(&signals_, SIGUSR2);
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

// Raises the limit on open files, since each client takes two descriptors and the usual soft limit is 1,024. Returns
// how many are for connections. The rest are for the log, the HTTP port, the brokers' ports and dogear's own client.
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

// The parts of a running instance, in the order of their dependencies.
class Instance {
 public:
  Instance(const Config& config, size_t descriptors, relay::KeptSockets taken_over)
      : config_(config),
        security_(config.tls),
        client_(config.bootstrap_list(), config.client),
        coordinator_({.partitions = config.partitions(),
                      .replicated = config.storage == Config::Storage::replicated,
                      .adoption = config.adoption,
                      .mirror = config.mirror,
                      .mirror_interval = config.mirror_interval,
                      .logs_events = config.faults || config.ephemeral,
                      .limits = config.limits,
                      .lag_interval = config.lag_interval,
                      .history_age = config.history_age,
                      .history_bytes = config.history_bytes,
                      .broker_settings = config.coordinator},
                     real_environment(), client_),
        services_{coordinator_, {config.metrics_groups, config.metrics_series}, config.topic},
        api_(services_, guard_),
        relay_({config.addresses(), config.threads != 0 ? config.threads : usable_cores(), config.limits,
                config.proxy_protocol, config.peer, config.faults ? &faults_ : nullptr, descriptors},
               coordinator_, security_, std::move(taken_over)) {
    guard_.configure(config.http_token, config.access);
    services_.relay = &relay_;
    services_.security = &security_;
    if (config.faults) services_.faults = &faults_;
    if (config.faults && config.peer) faults_.await_copies();
    if (config.faults || config.ephemeral) services_.snapshots = &snapshots_;
    http_.emplace(admin::HttpServer::Settings{config.http, config.limits.http_body_bytes, config.limits.import_bytes,
                                              std::bind_front(&HttpApi::takes_a_file, &api_),
                                              [this] { return security_.for_http(); },
                                              std::bind_front(&HttpApi::answer_at_once, &api_),
                                              std::bind_front(&HttpApi::answer, &api_), config.proxy_protocol});
    storage_.emplace(config, coordinator_);
  }

  Instance(Instance&&) = delete;
  ~Instance() { halt(); }

  // Gives what it is waiting for, if it is not ready yet.
  std::expected<void, std::string> try_start() {
    if (!follower_) {
      if (auto connected = connect(); !connected) return connected;
    }
    if (!storage_->ready()) return std::unexpected("some partitions of the replicated log have no owner yet");
    if (faults_.awaits_copies()) admin::copy_fault_rules(services_);
    coordinator_.start_import_recovery([this](int64_t batch) { admin::take_back_everywhere(services_, batch); });
    serving_ = true;
    api_.enter(HttpApi::Phase::serving);
    coordinator_.start_expiry([this] { return admin::gather_policy_sets(services_); });
    const std::string http = Endpoint{config_.http.host, http_->port()}.text();
    spdlog::info("serving on {}, in front of cluster {} with {} brokers; HTTP on {}",
                 Endpoint{config_.listen.host, relay_.bootstrap_port()}.text(), cluster_.id, cluster_.brokers.size(),
                 http);
    if (config_.faults) spdlog::warn("faults are enabled: whoever can use the HTTP port can make requests fail");
    if (config_.ephemeral) {
      // A broker that has never had a group elects its coordinators only now, and a test is not to see that.
      client_.coordinators().find(std::array{GroupId{"dogear"}}, cluster::Patience::usual);
      announce(http);
    }
    return {};
  }

  void reload_certificates() {
    try {
      const Security trial(config_.tls);  // so that a bad file changes nothing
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

  void reload_tokens(const std::function<Config()>& read_config) {
    try {
      Config fresh = read_config();
      fresh.read_server_secrets();
      if (fresh.is_open_to_all() && !config_.is_open_to_all())
        throw std::runtime_error("none is left, which would open the port to all; that takes a restart");
      guard_.configure(fresh.http_token, std::move(fresh.access));
      spdlog::info("reloaded the tokens");
    } catch (const std::exception& error) {
      spdlog::error("keeping the tokens that are loaded: {}", error.what());
    }
  }

  // Refuses a restart that would obviously fail, while this process can still go on serving.
  bool may_restart(const std::function<Config()>& read_config) const {
    try {
      if (!serving_) throw std::runtime_error("dogear is still starting");
      if (config_.ephemeral) throw std::runtime_error("an ephemeral instance would lose its groups");
      Config fresh = read_config();
      fresh.read_server_secrets();
      const Security trial(fresh.tls);
      if (has_read_a_pipe())
        throw std::runtime_error("a setting or a secret came from a pipe, which cannot be read again");
      if (access(own_binary().c_str(), X_OK) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot start " + own_binary());
      spdlog::info("restarting");
      return true;
    } catch (const std::exception& error) {
      spdlog::error("not restarting: {}", error.what());
      return false;
    }
  }

  void keep_sockets() { relay_.keep_sockets(); }
  relay::KeptSockets take_kept_sockets() { return relay_.take_kept(); }

  bool has_successors() const { return storage_ && storage_->has_successors(); }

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
    coordinator_.note_broker_versions(*apis);
    if (const auto opened = open_ports(cluster_.brokers); !opened) throw std::runtime_error(opened.error());
    services_.local_log = storage_->local();
    if (const peers::Directory* directory = storage_->directory()) {
      services_.peers = &peers_.emplace(*directory, security_, config_.peer_secret, cluster_.id + "/" + config_.topic,
                                        std::bind_front(&HttpApi::answer_peer, &api_));
      peers_->previous_secret = config_.peer_secret_previous;
      peers_->tls_optional = config_.peer_tls_optional;
    }
    storage_->start(cluster_);
    services_.brokers = cluster_.brokers.size();
    coordinator_.start();
    relay_.start(*apis, services_.peers);
    if (peers_) peer_watch_.emplace(*peers_, real_environment());
    follower_ = real_environment().make_thread("cluster");
    follower_->start(Instant::clock::now() + broker_refresh_interval, [this](const std::stop_token&) {
      follow_cluster();
      return Instant::clock::now() + broker_refresh_interval;
    });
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
    Endpoint bootstrap = config_.addresses().advertise;
    if (bootstrap.port == 0) bootstrap.port = relay_.bootstrap_port();
    fmt::print("{}\n", boost::json::serialize(
                           boost::json::object{{"bootstrap", bootstrap.text()}, {"http", http}, {"pid", getpid()}}));
    std::ignore = std::fflush(stdout);
  }

  void halt() {
    api_.enter(HttpApi::Phase::stopping);
    stopping_ = true;
    coordinator_.begin_stop();
    // If there are other instances, clients move there. This one answers what they forward until it has handed over.
    has_successors() ? relay_.dismiss_clients() : relay_.stop();
    coordinator_.stop_mirror();
    if (storage_) storage_->hand_over();
    peer_watch_.reset();
    relay_.stop();
    client_.interrupt();
    http_.reset();
    if (peers_) peers_->calls.join();
    follower_.reset();
    coordinator_.stop();
  }

  // Clients' own requests reveal most changes, but not the move of a broker that they can no longer reach.
  void follow_cluster() {
    const auto cluster = client_.describe();
    if (!cluster || cluster->id != cluster_.id || stopping_) return;
    services_.brokers = cluster->brokers.size();
    if (const auto opened = open_ports(cluster->brokers);
        !opened && std::exchange(port_failure_, opened.error()) != opened.error())
      spdlog::error("{}. Clients cannot see it.", opened.error());
    coordinator_.follow_settings(cluster->brokers);
  }

  const Config& config_;
  bool serving_ = false;
  std::atomic<bool> stopping_ = false;
  Security security_;
  cluster::Client client_;
  cluster::Description cluster_;  // as it was at the start
  coordinator::Coordinator coordinator_;
  std::optional<Storage> storage_;
  std::optional<peers::Peers> peers_;
  std::optional<peers::PeerWatch> peer_watch_;

  faults::Faults faults_;
  faults::Snapshots snapshots_;
  admin::Services services_;
  admin::Guard guard_;
  HttpApi api_;
  relay::Relay relay_;
  std::optional<admin::HttpServer> http_;
  std::string port_failure_;  // the last that was logged
  std::unique_ptr<BackgroundThread> follower_;
};

}  // namespace

std::expected<coordinator::VersionTable, std::string> check_versions(const Config& config, const Security& security) {
  std::string failure;
  for (const Endpoint& broker : config.upstream) {
    coordinator::VersionTable apis;
    try {
      apis = relay::ask_versions(broker, security.for_own_connection());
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

void serve(Config config, const std::function<Config()>& read_config) {
  // --exit-with-parent polls. PR_SET_PDEATHSIG would fire when the parent's thread ends, which in a JVM may be at once.
  const pid_t parent = getppid();
  const auto began = std::chrono::steady_clock::now();
  const Signals signals;
  request_short_time_slices();
  const size_t descriptors = claim_descriptors();
  config.read_server_secrets();
  if (config.peer && config.peer_secret.size() < 16)
    spdlog::warn("the peer secret is short enough to be guessed; use 16 characters or more");
  if (!config.peer_secret_previous.empty())
    spdlog::warn("the previous peer secret is accepted too; remove it once every instance has the new one");
  if (config.peer_tls_optional)
    spdlog::warn("links without TLS are accepted too; remove --peer-tls-optional once every instance has it");

  auto instance = std::make_unique<Instance>(config, descriptors, take_over_sockets());
  bool restarts = false;
  const auto told_to_stop_within = [&](std::chrono::milliseconds time) {
    const int signal = signals.wait(time);
    if (signal == SIGHUP) {
      instance->reload_tokens(read_config);
      instance->reload_certificates();
    }
    if (signal == SIGUSR2) return restarts = instance->may_restart(read_config);
    return (signal > 0 && signal != SIGHUP) || (config.exit_with_parent && getppid() != parent);
  };
  // A replicated log takes a moment to be shared out, which is nothing to warn of.
  auto next_report = std::chrono::steady_clock::now() + (config.storage == Config::Storage::local ? 0s : 5s);
  for (auto started = instance->try_start(); !started; started = instance->try_start()) {
    if (config.start_timeout > 0ms && std::chrono::steady_clock::now() >= began + config.start_timeout)
      throw std::runtime_error(fmt::format("gave up waiting for the cluster: {}", started.error()));
    if (std::chrono::steady_clock::now() >= next_report) {
      spdlog::warn("waiting for the cluster: {}", started.error());
      next_report = std::chrono::steady_clock::now() + 10s;
    }
    if (told_to_stop_within(100ms)) return;
  }
  while (!told_to_stop_within(config.exit_with_parent ? 200ms : 1h)) {
  }
  // Keeping sockets is pointless if other instances take over the clients, or if this one does not come back.
  const bool keeps_sockets = !instance->has_successors() && !config.ephemeral && (restarts || runs_under_systemd());
  if (keeps_sockets) instance->keep_sockets();
  instance->stop();
  relay::KeptSockets sockets = instance->take_kept_sockets();
  instance.reset();
  if (restarts)
    restart_in_place(std::move(sockets));
  else if (keeps_sockets)
    leave_with_systemd(sockets);
}

}  // namespace dogear::server
