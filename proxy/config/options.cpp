// The settings that are both flags and keys of the file. A new one needs a field in Config, a row here, and a line in
// deploy/dogear.toml.
#include <array>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/config/config.h"
#include "proxy/config/time_text.h"
#include "proxy/config/units.h"

namespace dogear::config {
namespace {

using coordinator::AdoptionPolicy;
using List = std::vector<std::string>;

[[noreturn]] void refuse(std::string_view text, std::string_view why) {
  throw std::invalid_argument(fmt::format("{} {}", protocol::quoted(text), why));
}

void assign(std::string& field, std::string_view text) { field = text; }
void assign(Endpoint& field, std::string_view text) { field = Endpoint::parse(text); }
void assign(std::optional<Endpoint>& field, std::string_view text) { field = Endpoint::parse(text); }

void assign(std::filesystem::path& field, std::string_view text) {
  if (text.empty()) throw std::invalid_argument("it is empty");
  field = text;
}

void assign(bool& field, std::string_view text) {
  field = text == "on" || text == "true";
  if (!field && text != "off" && text != "false") refuse(text, "is neither on nor off");
}

void assign(Config::Storage& field, std::string_view text) {
  if (text != "local" && text != "replicated") refuse(text, "is neither local nor replicated");
  field = text == "local" ? Config::Storage::local : Config::Storage::replicated;
}

void assign(List& field, std::string_view text) {
  field = absl::StrSplit(std::string(text), ',', absl::SkipWhitespace());
  for (std::string& item : field) absl::StripAsciiWhitespace(&item);
}

std::string shown(const std::string& field) { return field; }
std::string shown(const Endpoint& field) { return field.text(); }
std::string shown(const std::optional<Endpoint>& field) { return field ? field->text() : ""; }
std::string shown(bool field) { return field ? "on" : "off"; }
std::string shown(Config::Storage field) { return field == Config::Storage::local ? "local" : "replicated"; }
std::string shown(const List& field) { return fmt::to_string(fmt::join(field, ",")); }

// Each of the following is a pair of functions that parse and show one kind of setting.

// `path` is a chain of member pointers from Config to the field, whose type chooses the `assign` and the `shown`.
template <auto... path>
constexpr Option::Access plain{
    [](Config& config, std::string_view, std::string_view text) { assign((config.*....*path), text); },
    [](const Config& config, std::string_view) { return shown((config.*....*path)); }};

template <auto field, void (*check)(std::string_view)>
constexpr Option::Access checked{[](Config& config, std::string_view, std::string_view text) {
                                   check(text);
                                   config.*field = text;
                                 },
                                 plain<field>.show};

// A count, or a size if its name says so. A default below the range means that dogear chooses.
template <auto field, int64_t lowest, int64_t highest>
constexpr Option::Access amount{[](Config& config, std::string_view name, std::string_view text) {
                                  config.*field = parse_amount(name, text, lowest, highest);
                                },
                                [](const Config& config, std::string_view name) {
                                  return std::cmp_less(config.*field, lowest) ? "" : amount_text(name, config.*field);
                                }};

// A bare number counts in `Unit`.
template <auto field, class Unit, int64_t lowest, int64_t highest>
constexpr Option::Access duration{[](Config& config, std::string_view, std::string_view text) {
                                    constexpr int64_t unit = Milliseconds(Unit{1}).count();
                                    config.*field =
                                        Milliseconds(std::ranges::any_of(text, absl::ascii_isalpha)
                                                         ? parse_amount("ms", text, lowest * unit, highest * unit)
                                                         : parse_number(text, lowest, highest) * unit);
                                  },
                                  [](const Config& config, std::string_view) { return exact_duration(config.*field); }};

template <auto field, auto listening>
constexpr Option::Access advertised{
    [](Config& config, std::string_view, std::string_view text) { config.*field = Endpoint::parse(text, 0); },
    [](const Config& config, std::string_view) {
      const std::optional<Endpoint> listen = config.*listening;
      return listen ? reachable(*listen, config.*field).text() : "";
    }};

constexpr Option::Access broker_names{[](Config& config, std::string_view, std::string_view text) {
                                        config.advertise_brokers = Endpoint::parse(text, 0);
                                        if (!text.contains("{id}") || text.find("{id}") != text.rfind("{id}"))
                                          refuse(text, "must have {id} in it, once");
                                      },
                                      [](const Config& config, std::string_view) {
                                        const std::optional<Endpoint>& names = config.advertise_brokers;
                                        return !names ? "" : names->port == 0 ? names->host : names->text();
                                      }};

constexpr Option::Access upstream_brokers{
    [](Config& config, std::string_view, std::string_view text) {
      List brokers;
      assign(brokers, text);
      if (brokers.empty()) throw std::invalid_argument("it names no broker");
      config.upstream.clear();
      for (const std::string& one : brokers) config.upstream.push_back(Endpoint::parse(one));
    },
    [](const Config& config, std::string_view) { return config.bootstrap_list(); }};

void check_log_level(std::string_view text) {
  if (text != "debug" && text != "info" && text != "warn" && text != "error")
    refuse(text, "is not debug, info, warn or error");
}

void check_log_format(std::string_view text) {
  if (text != "text" && text != "json") refuse(text, "is neither text nor json");
}

void check_topic(std::string_view text) {
  if (!protocol::is_topic_name(text)) refuse(text, "is not a topic's name");
}

constexpr auto all_options = std::to_array<Option>({
    {"upstream", "HOST:PORT[,...]", "Brokers of the Kafka cluster (required)", upstream_brokers},
    {"listen", "HOST:PORT", "The bootstrap port; broker N gets this port + 1 + N [127.0.0.1:9092]",
     plain<&Config::listen>},
    {"advertise", "HOST[:PORT]", "How clients reach the bootstrap port, if not as it listens",
     advertised<&Config::advertise, &Config::listen>},
    {"advertise-brokers", "NAME[:PORT]",
     "Serve all brokers on the bootstrap port, by TLS names such as b{id}.example.com", broker_names},
    {"single-port", "", "Serve a cluster's only broker on the bootstrap port", plain<&Config::single_port>},
    {"http", "HOST:PORT", "The port for health checks and operators [127.0.0.1:9080]", plain<&Config::http>},
    {"data-dir", "DIR", "Where offsets and groups are kept [dogear-data]", plain<&Config::data_dir>},
    {"storage", "local|replicated", "Keep them in that folder, or in a topic that instances share [local]",
     plain<&Config::storage>},
    {"storage-topic", "NAME", "That topic [__dogear_offsets]", checked<&Config::topic, check_topic>},
    {"peer", "HOST:PORT", "Where the other instances connect", plain<&Config::peer>},
    {"peer-advertise", "HOST[:PORT]", "How they reach that port, if not as it listens",
     advertised<&Config::peer_advertise, &Config::peer>},
    {"peer-secret-file", "FILE", "The secret that they share [$DOGEAR_PEER_SECRET]", plain<&Config::peer_secret_file>},
    {"peer-secret-previous-file", "FILE", "A second one, while it is being changed [$DOGEAR_PEER_SECRET_PREVIOUS]",
     plain<&Config::peer_secret_previous_file>},
    {"peer-certificate", "FILE", "Speak TLS to them, with this certificate chain",
     plain<&Config::tls, &TlsSettings::for_peers, &Certificate::chain>},
    {"peer-key", "FILE", "Its key", plain<&Config::tls, &TlsSettings::for_peers, &Certificate::key>},
    {"peer-ca", "FILE", "The authority of their certificates [the system's]",
     plain<&Config::tls, &TlsSettings::peer_ca>},
    {"peer-tls-optional", "", "Speak to them without TLS too, while it is being turned on or off",
     plain<&Config::peer_tls_optional>},
    {"proxy-protocol", "", "Require a load balancer's PROXY header before each client's connection",
     plain<&Config::proxy_protocol>},
    {"mirror", "on|off", "Copy offsets to the cluster [on]", plain<&Config::mirror>},
    {"mirror-interval", "DURATION", "How often a group that keeps committing is copied [10s]",
     duration<&Config::mirror_interval, std::chrono::seconds, 1, 3600>},
    {"groups", "PATTERN[,...]", "Groups that dogear adopts, as shell patterns [*]",
     plain<&Config::adoption, &AdoptionPolicy::include>},
    {"exclude-groups", "PATTERN[,...]", "Groups that it leaves to the cluster",
     plain<&Config::adoption, &AdoptionPolicy::exclude>},
    {"observe-only", "", "Adopt no group", plain<&Config::adoption, &AdoptionPolicy::observe_only>},
    {"tls-certificate", "FILE", "Speak TLS to clients, with this certificate chain",
     plain<&Config::tls, &TlsSettings::for_clients, &Certificate::chain>},
    {"tls-key", "FILE", "Its key", plain<&Config::tls, &TlsSettings::for_clients, &Certificate::key>},
    {"tls-client-ca", "FILE", "Require clients' certificates, signed by this authority",
     plain<&Config::tls, &TlsSettings::client_ca>},
    {"upstream-tls", "", "Speak TLS to brokers", plain<&Config::tls, &TlsSettings::to_brokers>},
    {"upstream-ca", "FILE", "The authority of the brokers' certificates [the system's]",
     plain<&Config::tls, &TlsSettings::broker_ca>},
    {"upstream-verify-name", "on|off", "Check that a broker's certificate has its name [on]",
     plain<&Config::tls, &TlsSettings::verify_broker_name>},
    {"http-token-file", "FILE", "The token that the HTTP API requires [$DOGEAR_HTTP_TOKEN]",
     plain<&Config::http_token_file>},
    {"http-certificate", "FILE", "Serve HTTPS, with this certificate chain",
     plain<&Config::tls, &TlsSettings::for_http, &Certificate::chain>},
    {"http-key", "FILE", "Its key", plain<&Config::tls, &TlsSettings::for_http, &Certificate::key>},
    {"sso-proxies", "ADDRESS[/BITS][,...]", "Take the user and the role from the headers that these proxies send",
     plain<&Config::access, &admin::AccessSettings::sso_proxies>},
    {"sso-user-header", "NAME", "The header with the user [X-Forwarded-User]",
     plain<&Config::access, &admin::AccessSettings::sso_user_header>},
    {"sso-role-header", "NAME", "The header with the role [X-Dogear-Role]",
     plain<&Config::access, &admin::AccessSettings::sso_role_header>},
    {"record-topics", "PATTERN[,...]", "Topics whose records the role operate may see and copy",
     plain<&Config::access, &admin::AccessSettings::record_topics>},
    {"key-password-file", "FILE", "The password of encrypted keys [$DOGEAR_KEY_PASSWORD]",
     plain<&Config::key_password_file>},
    {"enable-faults", "", "Allow 'dogear faults', for tests", plain<&Config::faults>},
    {"ephemeral", "", "For tests: keep nothing, see no group of the cluster's, and print the free ports taken",
     plain<&Config::ephemeral>},
    {"start-timeout-ms", "DURATION", "Give up if the cluster cannot be reached for this long at the start [never]",
     duration<&Config::start_timeout, std::chrono::milliseconds, 0, 86'400'000>},
    {"exit-with-parent", "", "Stop when the process that started this one has ended", plain<&Config::exit_with_parent>},
    {"lag-interval-ms", "DURATION", "How often the ends of topics are read [5s]",
     duration<&Config::lag_interval, std::chrono::milliseconds, 50, 3'600'000>},
    {"history-days", "DURATION", "How long the history of offsets is kept [7d]",
     duration<&Config::history_age, std::chrono::days, 0, 3650>},
    {"history-bytes", "SIZE", "The room that it may take, on disk and in memory [256MiB]",
     amount<&Config::history_bytes, 0, int64_t{1} << 40>},
    {"metrics-groups", "PATTERN[,...]", "Groups that /metrics shows [*]", plain<&Config::metrics_groups>},
    {"metrics-series", "N", "The most series with a group or a topic in their labels [100000]",
     amount<&Config::metrics_series, 0, 100'000'000>},
    {"threads", "N", "Network threads [one for each core]", amount<&Config::threads, 1, 256>},
    {"log-level", "LEVEL", "debug, info, warn or error [info]", checked<&Config::log_level, check_log_level>},
    {"log-format", "text|json", "Lines of text, or one JSON object to a line [text]",
     checked<&Config::log_format, check_log_format>},
});

}  // namespace

std::span<const Option> options() { return all_options; }

std::string Option::key() const {
  if (name == "storage") return "storage.mode";
  if (name == "storage-topic") return "storage.topic";
  std::string key(name);
  std::ranges::replace(key, '-', '_');
  return key;
}

void Option::apply(Config& config, std::string_view text, Origin origin) const {
  access.set(config, name, text);
  config.origins[key()] = std::move(origin);
}

}  // namespace dogear::config
