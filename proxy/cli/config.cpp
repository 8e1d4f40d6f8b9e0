#include "proxy/cli/config.h"

#include <unistd.h>

#include <array>
#include <charconv>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear::cli {
namespace {

using relay::Endpoint;

std::vector<std::string> parse_list(std::string_view text) {
  std::vector<std::string> items = absl::StrSplit(std::string(text), ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

void set_upstream(Config& config, std::string_view text) {
  config.upstream.clear();
  for (const std::string& one : parse_list(text)) config.upstream.push_back(Endpoint::parse(one));
  if (config.upstream.empty()) throw std::invalid_argument("it names no broker");
}

void set_data_dir(Config& config, std::string_view text) {
  if (text.empty()) throw std::invalid_argument("it is empty");
  config.data_dir = text;
}

bool parse_switch(std::string_view text) {
  if (text == "on" || text == "true") return true;
  if (text == "off" || text == "false") return false;
  throw std::invalid_argument(fmt::format("{} is neither on nor off", protocol::quoted(text)));
}

void set_log_level(Config& config, std::string_view text) {
  if (text != "debug" && text != "info" && text != "warn" && text != "error") {
    throw std::invalid_argument(fmt::format("{} is not debug, info, warn or error", protocol::quoted(text)));
  }
  config.log_level = text;
}

void set_storage(Config& config, std::string_view text) {
  if (text != "local" && text != "replicated")
    throw std::invalid_argument(fmt::format("{} is neither local nor replicated", protocol::quoted(text)));
  config.storage = text == "local" ? Config::Storage::local : Config::Storage::replicated;
}

void set_topic(Config& config, std::string_view text) {
  constexpr size_t longest = 249;
  const auto legal = [](char one) { return absl::ascii_isalnum(one) || one == '.' || one == '_' || one == '-'; };
  if (text.empty() || text.size() > longest || !std::ranges::all_of(text, legal)) {
    throw std::invalid_argument(fmt::format("{} is not a topic's name", protocol::quoted(text)));
  }
  config.topic = text;
}

constexpr auto all_options = std::to_array<Option>({
    {"upstream", "HOST:PORT[,...]", "Brokers of the Kafka cluster (required)", set_upstream},
    {"listen", "HOST:PORT", "The bootstrap port; broker N gets this port + 1 + N [127.0.0.1:9092]",
     [](Config& config, std::string_view text) { config.listen = Endpoint::parse(text); }},
    {"advertise", "HOST[:PORT]", "How clients reach the bootstrap port, if not as it listens",
     [](Config& config, std::string_view text) { config.advertise = Endpoint::parse(text, 0); }},
    {"http", "HOST:PORT", "The port for health checks and operators [127.0.0.1:9080]",
     [](Config& config, std::string_view text) { config.http = Endpoint::parse(text); }},
    {"data-dir", "DIR", "Where offsets and groups are kept [dogear-data]", set_data_dir},
    {"storage", "local|replicated", "Keep them in that folder, or in a topic that instances share [local]",
     set_storage},
    {"storage-topic", "NAME", "That topic [__dogear_offsets]", set_topic},
    {"peer", "HOST:PORT", "Where the other instances connect; they share $DOGEAR_PEER_SECRET",
     [](Config& config, std::string_view text) { config.peer = Endpoint::parse(text); }},
    {"peer-advertise", "HOST[:PORT]", "How they reach that port, if not as it listens",
     [](Config& config, std::string_view text) { config.peer_advertise = Endpoint::parse(text, 0); }},
    {"peer-certificate", "FILE", "Speak TLS to them, with this certificate chain",
     [](Config& config, std::string_view text) { config.tls.for_peers.chain = text; }},
    {"peer-key", "FILE", "Its key", [](Config& config, std::string_view text) { config.tls.for_peers.key = text; }},
    {"peer-ca", "FILE", "The authority of their certificates [the system's]",
     [](Config& config, std::string_view text) { config.tls.peer_ca = text; }},
    {"proxy-protocol", "", "Require a load balancer's PROXY header before each client's connection",
     [](Config& config, std::string_view text) { config.proxy_protocol = parse_switch(text); }},
    {"mirror", "on|off", "Copy offsets to the cluster [on]",
     [](Config& config, std::string_view text) { config.mirror = parse_switch(text); }},
    {"groups", "PATTERN[,...]", "Groups that dogear adopts, as shell patterns [*]",
     [](Config& config, std::string_view text) { config.adoption.include = parse_list(text); }},
    {"exclude-groups", "PATTERN[,...]", "Groups that it leaves to the cluster",
     [](Config& config, std::string_view text) { config.adoption.exclude = parse_list(text); }},
    {"observe-only", "", "Adopt no group",
     [](Config& config, std::string_view text) { config.adoption.observe_only = parse_switch(text); }},
    {"tls-certificate", "FILE", "Speak TLS to clients, with this certificate chain",
     [](Config& config, std::string_view text) { config.tls.for_clients.chain = text; }},
    {"tls-key", "FILE", "Its key", [](Config& config, std::string_view text) { config.tls.for_clients.key = text; }},
    {"tls-client-ca", "FILE", "Require clients' certificates, signed by this authority",
     [](Config& config, std::string_view text) { config.tls.client_ca = text; }},
    {"upstream-tls", "", "Speak TLS to brokers",
     [](Config& config, std::string_view text) { config.upstream_tls = parse_switch(text); }},
    {"upstream-ca", "FILE", "The authority of the brokers' certificates [the system's]",
     [](Config& config, std::string_view text) { config.tls.broker_ca = text; }},
    {"upstream-verify-name", "on|off", "Check that a broker's certificate has its name [on]",
     [](Config& config, std::string_view text) { config.tls.verify_broker_name = parse_switch(text); }},
    {"http-token-file", "FILE", "The token that the HTTP API requires [$DOGEAR_HTTP_TOKEN]",
     [](Config& config, std::string_view text) { config.http_token_file = text; }},
    {"http-certificate", "FILE", "Serve HTTPS, with this certificate chain",
     [](Config& config, std::string_view text) { config.tls.for_http.chain = text; }},
    {"http-key", "FILE", "Its key", [](Config& config, std::string_view text) { config.tls.for_http.key = text; }},
    {"enable-faults", "", "Allow 'dogear faults', for tests",
     [](Config& config, std::string_view text) { config.faults = parse_switch(text); }},
    {"ephemeral", "", "For tests: keep nothing, see no group of the cluster's, and print the free ports taken",
     [](Config& config, std::string_view text) { config.ephemeral = parse_switch(text); }},
    {"lag-interval-ms", "N", "How often the ends of topics are read [5000]",
     [](Config& config,
        std::string_view text) { config.lag_interval = std::chrono::milliseconds{parse_number(text, 50, 3'600'000)}; }},
    {"history-days", "N", "How long the history of offsets is kept [7]",
     [](Config& config,
        std::string_view text) { config.history_age = std::chrono::days{parse_number(text, 0, 3650)}; }},
    {"history-bytes", "N", "The room that it may take, on disk and in memory [268435456]",
     [](Config& config, std::string_view text) { config.history_bytes = parse_number(text, 0, int64_t{1} << 40); }},
    {"metrics-groups", "PATTERN[,...]", "Groups that /metrics shows [*]",
     [](Config& config, std::string_view text) { config.metrics_groups = parse_list(text); }},
    {"metrics-series", "N", "The most series with a group or a topic in their labels [100000]",
     [](Config& config, std::string_view text) { config.metrics_series = parse_number(text, 0, 100'000'000); }},
    {"threads", "N", "Network threads [one for each core]",
     [](Config& config, std::string_view text) { config.threads = parse_number(text, 1, 256); }},
    {"log-level", "LEVEL", "debug, info, warn or error [info]", set_log_level},
});

void require(bool condition, std::string_view message) {
  if (!condition) throw std::invalid_argument(std::string(message));
}

// dogear's own client and the relay reach the same listener, so what is said for one serves the other.
void share_tls_settings(Config& config) {
  auto& client = config.client;
  const auto property = [&](const std::string& name) { return client.contains(name) ? client.at(name) : ""; };
  const std::string protocol = absl::AsciiStrToLower(property("security.protocol"));
  relay::TlsSettings& tls = config.tls;
  tls.to_brokers = config.upstream_tls.value_or(protocol.ends_with("ssl") || !tls.broker_ca.empty());
  require(protocol.empty() || protocol.ends_with("ssl") == tls.to_brokers,
          "the client's security.protocol and --upstream-tls disagree about TLS");
  if (!tls.to_brokers) return;

  const bool sasl = client.contains("sasl.mechanism") || client.contains("sasl.mechanisms");
  client.try_emplace("security.protocol", sasl ? "SASL_SSL" : "SSL");
  if (tls.broker_ca.empty()) tls.broker_ca = property("ssl.ca.location");
  if (!tls.broker_ca.empty()) client.try_emplace("ssl.ca.location", tls.broker_ca);
  client.try_emplace("ssl.endpoint.identification.algorithm", tls.verify_broker_name ? "https" : "none");
  tls.own = {property("ssl.certificate.location"), property("ssl.key.location")};
}

void make_ephemeral(Config& config) {
  const auto& given = config.given;
  require(config.storage == Config::Storage::local && !given.contains("data-dir"),
          "--ephemeral keeps nothing, so it takes no --data-dir or --storage");
  require(!given.contains("mirror") || !config.mirror, "--ephemeral has no mirror");
  require(!given.contains("groups") && !given.contains("exclude-groups") && !config.adoption.observe_only,
          "--ephemeral coordinates every group, so it takes no --groups, --exclude-groups or --observe-only");
  require(given.contains("listen") || !config.advertise || config.advertise->port == 0,
          "--advertise has a port, so --listen needs one too");
  config.mirror = false;
  config.adoption.isolated = true;
  config.coordinator.try_emplace("group.initial.rebalance.delay.ms", "0");
  if (!given.contains("listen")) config.listen.port = 0;
  if (!given.contains("http")) config.http.port = 0;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

Endpoint reachable(const Endpoint& listen, const std::optional<Endpoint>& advertise) {
  Endpoint advertised = advertise.value_or(listen);
  if (advertised.port == 0) advertised.port = listen.port;
  // Nobody can connect to "every interface".
  if (advertised.host == "0.0.0.0" || advertised.host == "::") advertised.host = host_name();
  return advertised;
}

}  // namespace

std::span<const Option> options() { return all_options; }

int64_t parse_number(std::string_view text, int64_t lowest, int64_t highest) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || number < lowest || number > highest) {
    throw std::invalid_argument(
        fmt::format("{} is not a whole number from {} to {}", protocol::quoted(text), lowest, highest));
  }
  return number;
}

void Config::complete() {
  require(!upstream.empty(), "--upstream is required, or upstream in the --config file");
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
  adoption.most_groups = limits.groups;
}

relay::Addresses Config::addresses() const { return {upstream, listen, reachable(listen, advertise), broker_ports}; }

Endpoint Config::peer_address() const { return reachable(*peer, peer_advertise); }

std::string Config::bootstrap_list() const {
  std::string list;
  for (const Endpoint& endpoint : upstream) list += (list.empty() ? "" : ",") + endpoint.text();
  return list;
}

}  // namespace dogear::cli
