#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "proxy/relay/brokers.h"
#include "proxy/relay/limits.h"
#include "proxy/relay/security.h"
#include "proxy/shards/adoption_policy.h"

namespace dogear::cli {

// How `dogear serve` is set up.
struct Config {
  enum class Storage { local, replicated };

  std::vector<relay::Endpoint> upstream;
  relay::Endpoint listen{"127.0.0.1", 9092};
  std::optional<relay::Endpoint> advertise;  // port 0 stands for the listen port
  relay::Endpoint http{"127.0.0.1", 9080};
  std::filesystem::path data_dir = "dogear-data";
  Storage storage = Storage::local;
  std::string topic = "__dogear_offsets";
  std::optional<relay::Endpoint> peer;
  std::optional<relay::Endpoint> peer_advertise;  // port 0 stands for the peer port
  bool proxy_protocol = false;
  bool faults = false;
  bool ephemeral = false;
  std::set<std::string_view> given;  // the names of the options that were set
  bool mirror = true;
  shards::AdoptionPolicy adoption;
  std::chrono::milliseconds lag_interval = std::chrono::seconds{5};
  std::chrono::days history_age{7};
  size_t history_bytes = 256 * relay::mebibyte;
  std::vector<std::string> metrics_groups{"*"};
  size_t metrics_series = 100'000;
  size_t threads = 0;  // one for each core
  std::string log_level = "info";
  int32_t partitions = 50;
  std::map<BrokerId, uint16_t> broker_ports;
  std::map<std::string, std::string> client;
  std::map<std::string, std::string> coordinator;

  relay::Limits limits;
  relay::TlsSettings tls;
  std::optional<bool> upstream_tls;  // unless given, it follows the client's security.protocol
  std::string http_token_file;

  relay::Addresses addresses() const;
  relay::Endpoint peer_address() const;  // as the other instances reach it
  std::string bootstrap_list() const;

  // Fills in what follows from other settings. Throws std::invalid_argument for a combination that cannot work.
  void complete();
};

// A setting that is both a flag and a top-level key of the file, where its dashes are underscores.
struct Option {
  std::string_view name;
  std::string_view value_name;  // empty for a switch, whose value is "true" or "false"
  std::string_view help;
  void (*set)(Config&, std::string_view);  // throws std::invalid_argument

  void apply(Config& config, std::string_view text) const {
    set(config, text);
    config.given.insert(name);
  }
};

std::span<const Option> options();

// Throws std::invalid_argument.
int64_t parse_number(std::string_view text, int64_t lowest, int64_t highest);

// From the file if one is named, else from DOGEAR_HTTP_TOKEN. Empty if there is none. Throws std::runtime_error.
std::string read_http_token(const std::string& file);

// From DOGEAR_PEER_SECRET. Empty if there is none.
std::string read_peer_secret();

// Applies a TOML file. Throws std::runtime_error, naming the file, the line and the cause.
void read_config_file(const std::filesystem::path& path, Config& config);

}  // namespace dogear::cli
