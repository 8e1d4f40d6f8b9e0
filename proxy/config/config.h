#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/limits.h"
#include "proxy/admin/access/settings.h"
#include "proxy/coordinator/adoption_policy.h"
#include "proxy/net/addresses.h"
#include "proxy/net/security.h"

namespace dogear::config {

// Where a setting's value came from.
struct Origin {
  std::string kind = "default";  // or file, flag, environment, cluster, or implied by another setting
  std::string place;             // such as FILE:LINE
  bool secret = false;
};

// How `dogear serve` is set up.
struct Config {
  enum class Storage { local, replicated };

  std::vector<Endpoint> upstream;
  Endpoint listen{"127.0.0.1", 9092};
  std::optional<Endpoint> advertise;          // port 0 stands for the listen port
  std::optional<Endpoint> advertise_brokers;  // its host has {id} in it; port 0 stands for the advertised one
  bool single_port = false;
  Endpoint http{"127.0.0.1", 9080};
  std::filesystem::path data_dir = "dogear-data";
  Storage storage = Storage::local;
  std::string topic = "__dogear_offsets";
  std::optional<Endpoint> peer;
  std::optional<Endpoint> peer_advertise;  // port 0 stands for the peer port
  bool peer_tls_optional = false;
  bool proxy_protocol = false;
  bool faults = false;
  bool ephemeral = false;
  bool exit_with_parent = false;
  std::chrono::milliseconds start_timeout{};  // zero waits for ever
  bool mirror = true;
  std::chrono::milliseconds mirror_interval = std::chrono::seconds{10};
  coordinator::AdoptionPolicy adoption;
  std::chrono::milliseconds lag_interval = std::chrono::seconds{5};
  std::chrono::milliseconds history_age = std::chrono::days{7};
  size_t history_bytes = 256 * mebibyte;
  std::vector<std::string> metrics_groups{"*"};
  size_t metrics_series = 100'000;
  size_t threads = 0;  // one for each core
  std::string log_level = "info";
  std::string log_format = "text";
  std::optional<int32_t> chosen_partitions;
  std::map<BrokerId, uint16_t> broker_ports;
  std::map<std::string, std::string> client;
  std::map<std::string, std::string> coordinator;

  Limits limits;
  TlsSettings tls;
  admin::AccessSettings access;
  std::string http_token_file;
  std::string peer_secret_file;
  std::string peer_secret_previous_file;
  std::string key_password_file;
  std::string http_token;
  std::string peer_secret;
  std::string peer_secret_previous;
  std::string key_password;

  std::map<std::string, Origin> origins;  // of the settings that are not at their defaults, by file key

  // Sets a librdkafka property. If the name ends in _file or _env, the text names the file or variable with the value.
  void set_client_property(std::string name, std::string text, Origin origin);

  // A replicated log has fewer by default, since each costs the brokers requests. A local log syncs all at once.
  int32_t partitions() const { return chosen_partitions.value_or(storage == Storage::replicated ? 6 : 50); }

  Addresses addresses() const;
  Endpoint peer_address() const;  // as the other instances reach it
  std::string bootstrap_list() const;

  // Whether dogear's own client is given bootstrap servers of its own, which may be on another listener.
  bool client_has_own_listener() const;

  // Fills in what follows from other settings. Throws std::invalid_argument for a combination that cannot work.
  void complete();

  // The HTTP token and the peer secret, which only a server needs. Throws if one is needed and missing.
  void read_server_secrets();
  bool is_open_to_all() const { return http_token.empty() && access.tokens.empty() && access.sso_proxies.empty(); }

  // Throws std::invalid_argument if two ports would be the same, or one of these brokers' is out of range.
  void check_ports(const std::vector<BrokerId>& brokers) const;
};

// The address that others use for `listen`: `advertise` if it is given, with this machine's name for a wildcard host.
Endpoint reachable(const Endpoint& listen, const std::optional<Endpoint>& advertise);

// A setting that is both a flag and a key of the file.
struct Option {
  struct Access {
    void (*set)(Config&, std::string_view name, std::string_view text);  // throws std::invalid_argument
    std::string (*show)(const Config&, std::string_view name);
  };

  std::string_view name;
  std::string_view value_name;  // empty for a switch, whose value is "true" or "false"
  std::string_view help;
  Access access;

  std::string key() const;
  void apply(Config& config, std::string_view text, Origin origin) const;
};

std::span<const Option> options();

// The keys of [limits].
const std::map<std::string, size_t Limits::*>& limit_fields();

// Applies a TOML file. Throws std::runtime_error, naming the file, the line and the cause.
void read_config_file(const std::filesystem::path& path, Config& config);

}  // namespace dogear::config
