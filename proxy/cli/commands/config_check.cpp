#include "proxy/cli/commands/config_check.h"

#include <unistd.h>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/cli/output/table.h"
#include "proxy/cluster/rdkafka/masking.h"
#include "proxy/config/units.h"
#include "proxy/groups/common/settings.h"
#include "proxy/server/cluster_check.h"
#include "storage/local/manifest.h"

namespace dogear::cli {

using namespace config;
using namespace server;

namespace {

struct Setting {
  std::string key;
  std::string value;
  Origin origin;
};

// librdkafka checks properties against each other only when it creates a client. This creates one without brokers or
// a token server, so that nothing is contacted.
void try_properties(cluster::Properties properties) {
  properties.erase("bootstrap.servers");
  properties.erase("metadata.broker.list");
  const std::string token_server = "sasl.oauthbearer.token.endpoint.url";
  const auto cloud = properties.find("sasl.oauthbearer.metadata.authentication.type");  // implies a server
  if (properties.contains(token_server) || (cloud != properties.end() && cloud->second != "none"))
    properties[token_server] = "offline://nowhere";  // curl is allowed only HTTP and HTTPS
  if (!properties.empty()) const cluster::Client client("", std::move(properties));
}

// Does not check that the folder is writable, since the server may run as another user.
void check_folder(const std::filesystem::path& folder) {
  for (std::filesystem::path part; const auto& name : folder) {
    std::error_code ignored;
    part /= name;
    if (exists(symlink_status(part, ignored)) && !is_directory(part, ignored))
      throw std::runtime_error(fmt::format("--data-dir: {} is not a folder", protocol::quoted(part.string())));
  }
}

// Does not take the folder's lock, which a running instance may hold. `cluster_id` is empty with --offline.
void check_stored(const Config& config, const std::string& cluster_id) {
  const storage::Folder folder(storage::posix_file_system(), config.data_dir);
  if (access(folder.manifest().c_str(), R_OK) != 0) return;
  const storage::Manifest manifest = read_manifest(folder);
  if (manifest.partitions() != config.partitions()) {
    throw std::runtime_error(fmt::format("data folder {} has {} partitions, but {} are configured",
                                         config.data_dir.string(), manifest.partitions(), config.partitions()));
  }
  if (!cluster_id.empty() && !manifest.cluster_id.empty() && cluster_id != manifest.cluster_id) {
    throw std::runtime_error(fmt::format("data folder {} belongs to cluster {}, not {}", config.data_dir.string(),
                                         manifest.cluster_id, cluster_id));
  }
}

std::vector<Setting> settings_in_effect(const Config& config, const ClusterReport& report) {
  std::vector<Setting> settings;
  const auto add = [&](const std::string& key, const std::string& value, const Origin& otherwise = {}) {
    const Origin& origin = config.origins.contains(key) ? config.origins.at(key) : otherwise;
    const bool masked = origin.secret || (key.starts_with("client.") && cluster::holds_a_secret(key, value));
    settings.push_back({key, masked ? cluster::secret_mask : value, origin});
  };
  for (const Option& option : options()) add(option.key(), option.access.show(config, option.name));
  for (const char* secret : {"http_token", "peer_secret", "peer_secret_previous", "key_password"}) add(secret, "");
  add("storage.partitions", fmt::to_string(config.partitions()));
  for (const auto& [name, field] : limit_fields())
    add("limits." + name, amount_text(name, static_cast<int64_t>(config.limits.*field)));
  for (const auto& [id, port] : config.broker_ports) add(fmt::format("broker_ports.{}", id), fmt::to_string(port));
  for (const auto& [name, identity] : config.tls.identities) {
    add("identities." + name + ".subject", identity.subject);
    add("identities." + name + ".certificate", identity.certificate.chain);
    add("identities." + name + ".key", identity.certificate.key);
  }
  for (const auto& [name, token] : config.access.tokens) {
    add("tokens." + name + ".file", token.file);
    add("tokens." + name + ".role", std::string(name_of(token.role.value())));
    add("tokens." + name + ".groups", fmt::to_string(fmt::join(token.groups, ",")));
  }
  for (const auto& [name, value] : config.client) add("client." + name, value);
  for (const std::string& name : groups::Settings::property_names()) {
    if (config.coordinator.contains(name)) {
      add("coordinator." + name, config.coordinator.at(name));
    } else if (report.coordinator.contains(name)) {
      add("coordinator." + name, report.coordinator.at(name),
          {"cluster", fmt::format("broker {}", report.asked.value_or(-1))});
    } else {
      add("coordinator." + name, "",
          report.findings.size() > 1 ? Origin{"default", "of Kafka"} : Origin{"cluster", "not asked"});
    }
  }
  return settings;
}

const char* result_of(const Finding& finding) {
  return finding.status != CheckStatus::ok ? "failed" : finding.warning ? "warning" : "ok";
}

void print_check_as_json(const std::vector<Setting>& settings, const std::vector<Finding>& findings) {
  using protocol::valid_utf8;
  boost::json::object shown;
  for (const auto& [key, value, origin] : settings) {
    shown[valid_utf8(key)] = {
        {"value", valid_utf8(value)}, {"source", origin.kind}, {"place", valid_utf8(origin.place)}};
  }
  boost::json::array checks;
  for (const Finding& one : findings) {
    checks.push_back({{"check", one.check}, {"result", result_of(one)}, {"detail", valid_utf8(one.detail)}});
  }
  fmt::print("{}\n", boost::json::serialize(boost::json::object{{"settings", shown}, {"checks", checks}}));
}

void print_check_as_text(const std::vector<Setting>& settings, const std::vector<Finding>& findings) {
  if (settings.empty()) return;
  std::vector<Row> rows{{"SETTING", "VALUE", "FROM"}};
  for (const auto& [key, value, origin] : settings)
    rows.push_back({key, value.empty() ? "-" : value, origin.kind + " " + origin.place});
  print_table(rows);
  rows = {{"CHECK", "RESULT", "DETAIL"}};
  for (const Finding& one : findings) rows.push_back({one.check, result_of(one), one.detail});
  fmt::print("\n");
  print_table(rows);
}

}  // namespace

void check_config(const std::function<Config()>& read, const CheckFlags& flags) {
  std::vector<Setting> settings;
  std::vector<Finding> findings;
  try {
    Config config = read();
    config.read_server_secrets();
    config.check_ports({});
    const bool has_folder = config.storage == Config::Storage::local && !config.ephemeral;
    if (has_folder) check_folder(config.data_dir);
    const Security security(config.tls);
    ClusterReport report;
    if (flags.offline) {
      try_properties(config.client);
    } else {
      cluster::Client client(config.bootstrap_list(), config.client);
      report = check_cluster(config, security, client);
      config.check_ports(report.brokers);
    }
    if (has_folder) check_stored(config, report.cluster_id);
    settings = settings_in_effect(config, report);
    findings = report.findings;
    findings.insert(findings.begin(), {"settings", "they agree, and their certificates and secrets can be read"});
  } catch (const std::exception& error) {
    findings = {{"settings", error.what(), CheckStatus::wrong_settings}};
  }
  (flags.json ? print_check_as_json : print_check_as_text)(settings, findings);
  std::ignore = std::fflush(stdout);
  for (const Finding& one : findings) {
    if (one.status != CheckStatus::ok) throw CheckFailed(one.detail, static_cast<int>(one.status));
  }
}

}  // namespace dogear::cli
