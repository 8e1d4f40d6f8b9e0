#include "proxy/config/config.h"

#include <unistd.h>

#include <array>
#include <set>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "protocol/text.h"
#include "proxy/cluster/rdkafka/properties.h"
#include "proxy/config/secrets.h"
#include "proxy/config/spelling.h"
#include "proxy/config/units.h"

namespace dogear::config {
namespace {

void require(bool condition, std::string_view message) {
  if (!condition) throw std::invalid_argument(std::string(message));
}

// Gives a setting that was left out the value that follows from another.
void imply(Config& config, const std::string& key, auto& field, const auto& value, const std::string& cause) {
  if (config.origins.try_emplace(key, Origin{"implied", "by " + cause}).second) field = value;
}

void imply_property(Config& config, const std::string& name, const std::string& value, const std::string& cause) {
  if (!value.empty()) imply(config, "client." + name, config.client[name], value, cause);
}

// dogear's own client and the relay usually reach the same listener, so what is said for one serves the other.
void share_tls_settings(Config& config) {
  const auto& client = config.client;
  const auto property = [&](const std::string& name) { return client.contains(name) ? client.at(name) : ""; };
  const std::string protocol = absl::AsciiStrToLower(property("security.protocol"));
  TlsSettings& tls = config.tls;
  if (protocol.ends_with("ssl")) imply(config, "upstream_tls", tls.to_brokers, true, "client.security.protocol");
  if (!tls.broker_ca.empty()) imply(config, "upstream_tls", tls.to_brokers, true, "upstream_ca");
  require(protocol.empty() || config.client_has_own_listener() || protocol.ends_with("ssl") == tls.to_brokers,
          "the client's security.protocol and --upstream-tls disagree about TLS");
  if (!tls.to_brokers) return;

  const bool sasl = client.contains("sasl.mechanism") || client.contains("sasl.mechanisms");
  imply_property(config, "security.protocol", sasl ? "SASL_SSL" : "SSL", "upstream_tls");
  if (tls.broker_ca.empty() && client.contains("ssl.ca.location")) {
    tls.broker_ca = property("ssl.ca.location");
    config.origins["upstream_ca"] = {"implied", "by client.ssl.ca.location"};
  }
  imply_property(config, "ssl.ca.location", tls.broker_ca, "upstream_ca");
  imply_property(config, "ssl.endpoint.identification.algorithm", tls.verify_broker_name ? "https" : "none",
                 "upstream_verify_name");
  if (client.contains("ssl.key.location"))
    imply_property(config, "ssl.key.password", config.key_password, "key_password");
  tls.own = {property("ssl.certificate.location"), property("ssl.key.location"), property("ssl.key.password")};
}

void make_ephemeral(Config& config) {
  const auto& given = config.origins;
  require(config.storage == Config::Storage::local && !given.contains("data_dir"),
          "--ephemeral keeps nothing, so it takes no --data-dir or --storage");
  require(!given.contains("mirror") || !config.mirror, "--ephemeral has no mirror");
  require(!given.contains("groups") && !given.contains("exclude_groups") && !config.adoption.observe_only,
          "--ephemeral coordinates every group, so it takes no --groups, --exclude-groups or --observe-only");
  require(given.contains("listen") || !config.advertise || config.advertise->port == 0,
          "--advertise has a port, so --listen needs one too");
  config.adoption.isolated = true;
  const std::string delay = "group.initial.rebalance.delay.ms";
  imply(config, "coordinator." + delay, config.coordinator[delay], "0", "ephemeral");
  imply(config, "mirror", config.mirror, false, "ephemeral");
  imply(config, "listen", config.listen.port, uint16_t{0}, "ephemeral");
  imply(config, "http", config.http.port, uint16_t{0}, "ephemeral");
}

void note_secret(Config& config, const std::string& key, const std::string& file, const char* variable) {
  config.origins[key] = file.empty() ? Origin{"environment", variable, true} : Origin{"file", file, true};
}

void read_key_password(Config& config) {
  config.key_password = read_secret(config.key_password_file, key_password_variable);
  if (config.key_password.empty()) return;
  note_secret(config, "key_password", config.key_password_file, key_password_variable);
  TlsSettings& tls = config.tls;
  tls.for_clients.password = tls.for_http.password = tls.for_peers.password = config.key_password;
  for (auto& [name, identity] : tls.identities) identity.certificate.password = config.key_password;
}

void check_property_names(const Config& config) {
  // A plug-in brings properties of its own, which cannot be checked.
  if (config.client.contains("plugin.library.paths")) return;
  for (const auto& [name, value] : config.client) {
    if (cluster::is_property(name)) continue;
    throw std::invalid_argument(fmt::format(
        "{}: {} is not a client property; {}", config.origins.at("client." + name).place, protocol::quoted(name),
        suggestion(name, cluster::property_names(), "librdkafka's CONFIGURATION.md lists them")));
  }
}

bool is_wildcard(const Endpoint& endpoint) { return endpoint.host == "0.0.0.0" || endpoint.host == "::"; }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace

Endpoint reachable(const Endpoint& listen, const std::optional<Endpoint>& advertise) {
  Endpoint advertised = advertise.value_or(listen);
  if (advertised.port == 0) advertised.port = listen.port;
  // Nobody can connect to "every interface".
  if (is_wildcard(advertised)) advertised.host = host_name();
  return advertised;
}

void Config::set_client_property(std::string name, std::string text, Origin origin) {
  if (const bool in_file = name.ends_with("_file"); in_file || name.ends_with("_env")) {
    require(!text.empty(), "it is empty");
    name.erase(name.rfind('_'));
    origin = {in_file ? "file" : "environment", text, true};
    text = in_file ? read_secret(text, "") : read_secret("", text);
    require(!text.empty(), fmt::format("the environment has no {}", protocol::quoted(origin.place)));
  }
  client[name] = origin.secret ? text : without_unit(name, text);
  origins["client." + name] = std::move(origin);
}

void Config::read_server_secrets() {
  http_token = read_http_token(http_token_file);
  if (!http_token.empty()) note_secret(*this, "http_token", http_token_file, http_token_variable);
  std::set<std::string> secrets{http_token};
  for (auto& [name, token] : access.tokens) {
    token.secret = read_http_token(token.file);
    require(secrets.insert(token.secret).second,
            fmt::format("token {} has the same secret as another", protocol::quoted(name)));
  }
  require(!is_open_to_all() || is_loopback(http.host),
          fmt::format("--http {} is not on loopback, so it needs --http-token-file or {}", http.text(),
                      http_token_variable));
  if (!peer) return;
  peer_secret = read_secret(peer_secret_file, peer_secret_variable);
  note_secret(*this, "peer_secret", peer_secret_file, peer_secret_variable);
  require(!peer_secret.empty(), "--peer needs --peer-secret-file or DOGEAR_PEER_SECRET, the same for every instance");
  peer_secret_previous = read_secret(peer_secret_previous_file, previous_peer_secret_variable);
  if (!peer_secret_previous.empty())
    note_secret(*this, "peer_secret_previous", peer_secret_previous_file, previous_peer_secret_variable);
}

void Config::complete() {
  require(!upstream.empty(), "--upstream is required, or upstream in the --config file");
  check_property_names(*this);
  read_key_password(*this);
  share_tls_settings(*this);
  if (ephemeral) make_ephemeral(*this);
  require(tls.for_clients.chain.empty() == tls.for_clients.key.empty(), "--tls-certificate and --tls-key go together");
  require(tls.for_http.chain.empty() == tls.for_http.key.empty(), "--http-certificate and --http-key go together");
  require(tls.client_ca.empty() || !tls.for_clients.empty(), "--tls-client-ca needs --tls-certificate");
  require(tls.identities.empty() || (tls.to_brokers && !tls.client_ca.empty()),
          "identities need --upstream-tls and --tls-client-ca");
  for (const auto& [name, identity] : tls.identities) {
    require(!identity.subject.empty() && !identity.certificate.chain.empty() && !identity.certificate.key.empty(),
            fmt::format("identity {} needs a subject, a certificate and a key", protocol::quoted(name)));
  }
  require(!peer || storage == Storage::replicated, "--peer needs --storage replicated");
  require(peer || (!peer_advertise && tls.for_peers.empty()), "--peer-advertise and --peer-certificate need --peer");
  require(tls.for_peers.chain.empty() == tls.for_peers.key.empty(), "--peer-certificate and --peer-key go together");
  require(tls.peer_ca.empty() || !tls.for_peers.empty(), "--peer-ca needs --peer-certificate");
  require(!peer_tls_optional || !tls.for_peers.empty(), "--peer-tls-optional needs --peer-certificate");
  for (const auto& [name, token] : access.tokens)
    require(!token.file.empty() && token.role, fmt::format("token {} needs a file and a role", protocol::quoted(name)));
  for (const std::string& proxy : access.sso_proxies) AddressRange::parse(proxy);
  require(!advertise_brokers || !tls.for_clients.empty(),
          "--advertise-brokers needs --tls-certificate, since only TLS tells which name a client has used");
  require(int{advertise_brokers.has_value()} + int{single_port} + int{!broker_ports.empty()} <= 1,
          "give only one of --advertise-brokers, --single-port and [broker_ports]");
  adoption.max_groups = limits.groups;
}

void Config::check_ports(const std::vector<BrokerId>& brokers) const {
  std::vector<std::pair<std::string, Endpoint>> ports{{"--listen", listen}, {"--http", http}};
  if (peer) ports.emplace_back("--peer", *peer);
  require(!single_port || brokers.size() <= 1, "--single-port is for a cluster with one broker");
  for (const BrokerId id : advertise_brokers || single_port ? std::vector<BrokerId>{} : brokers) {
    const auto port = addresses().port_of(id);
    require(port.has_value(),
            fmt::format("broker {} has no port: {}; [broker_ports] can give it another", id, port ? "" : port.error()));
    ports.emplace_back(fmt::format("broker {}", id), Endpoint{listen.host, *port});
  }
  const auto address_of = [](const Endpoint& one) { return one.host == "localhost" ? "127.0.0.1" : one.host; };
  for (auto one = ports.begin(); one != ports.end(); ++one) {
    for (const auto& [name, other] : std::span(ports.begin(), one)) {
      const bool share_host =
          address_of(one->second) == address_of(other) || is_wildcard(one->second) || is_wildcard(other);
      require(!share_host || other.port == 0 || other.port != one->second.port,
              fmt::format("{} and {} would both have port {}", name, one->first, other.port));
    }
  }
}

Addresses Config::addresses() const {
  return {upstream, listen, reachable(listen, advertise), broker_ports, advertise_brokers, single_port};
}

Endpoint Config::peer_address() const { return reachable(*peer, peer_advertise); }

bool Config::client_has_own_listener() const {
  return std::ranges::any_of(client, [&](const auto& one) {
    return (one.first == "bootstrap.servers" || one.first == "metadata.broker.list") && one.second != bootstrap_list();
  });
}

std::string Config::bootstrap_list() const {
  std::string list;
  for (const Endpoint& endpoint : upstream) list += (list.empty() ? "" : ",") + endpoint.text();
  return list;
}

}  // namespace dogear::config
