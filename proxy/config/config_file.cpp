// Reads the TOML file into a Config.
#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <toml++/toml.h>

#include "protocol/text.h"
#include "proxy/config/config.h"
#include "proxy/config/secrets.h"
#include "proxy/config/spelling.h"
#include "proxy/config/units.h"
#include "proxy/groups/common/settings.h"

namespace dogear::config {
namespace {

constexpr int max_partitions = 1000;

// Every setting is read as its flag would be, so a number may be quoted and a list may be an array.
std::string text_of(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return fmt::to_string(number->get());
  if (const auto* truth = node.as_boolean()) return fmt::to_string(truth->get());
  if (const auto* array = node.as_array()) {
    std::vector<std::string> items;
    for (const toml::node& item : *array) items.push_back(text_of(item));
    return fmt::to_string(fmt::join(items, ","));
  }
  throw std::invalid_argument("it must be a string, a whole number, true or false");
}

[[noreturn]] void refuse_key(const std::string& key) {
  std::vector<std::string> keys{"storage.partitions"};
  for (const Option& option : options()) keys.push_back(option.key());
  for (const auto& [name, field] : limit_fields()) keys.push_back("limits." + name);
  for (const std::string& name : groups::Settings::property_names()) keys.push_back("coordinator." + name);
  // These tables take any name.
  const size_t dot = key.find('.');
  for (const char* table : {"client", "broker_ports", "identities", "tokens"}) {
    if (dot != std::string::npos) keys.push_back(table + key.substr(dot));
  }
  // A key that is written below a table's header belongs to that table.
  const std::string name = key.substr(dot + 1);
  if (std::ranges::find(keys, name) != keys.end())
    throw std::invalid_argument("no such key; move it above the first [table]");
  throw std::invalid_argument("no such key; " + suggestion(key, keys, "'dogear config check' lists them"));
}

void set_limit(Limits& limits, const std::string& name, const std::string& value) {
  // A frame's size has 31 bits, and a reply is somewhat more than the bytes that count against its limit.
  const int64_t most = name == "buffered_request_bytes" ? std::numeric_limits<int64_t>::max() : int64_t{1} << 30;
  limits.*limit_fields().at(name) = parse_amount(name, value, 1, most);
}

void set_identity(TlsSettings& tls, const std::string& path, std::string value) {
  const size_t dot = path.rfind('.');
  const std::string field = dot == std::string::npos ? "" : path.substr(dot + 1);
  if (field != "subject" && field != "certificate" && field != "key") {
    throw std::invalid_argument("no such key; " +
                                suggestion(field, {"subject", "certificate", "key"},
                                           "each [identities.NAME] has subject, certificate and key"));
  }
  auto& identity = tls.identities[path.substr(0, dot)];
  (field == "subject" ? identity.subject
   : field == "key"   ? identity.certificate.key
                      : identity.certificate.chain) = std::move(value);
}

void set_token(admin::AccessSettings& access, const std::string& path, const std::string& value) {
  const size_t dot = path.rfind('.');
  const std::string field = dot == std::string::npos ? "" : path.substr(dot + 1);
  const std::string name = path.substr(0, dot);
  // The rules for a topic's name apply, so no name can clash with the main token's.
  if (!protocol::is_topic_name(name)) throw std::invalid_argument("a token's name has only letters, digits, . _ and -");
  admin::AccessSettings::Token& token = access.tokens[name];
  if (field == "file") {
    token.file = value;
  } else if (field == "role") {
    token.role = admin::role_named(value);
    if (!token.role) throw std::invalid_argument("it must be read, operate or admin");
  } else if (field == "groups") {
    token.groups = absl::StrSplit(value, ',', absl::SkipWhitespace());
    for (std::string& pattern : token.groups) absl::StripAsciiWhitespace(&pattern);
  } else {
    throw std::invalid_argument("no such key; " + suggestion(field, {"file", "role", "groups"},
                                                             "each [tokens.NAME] has file, role and groups"));
  }
}

// `key` is the whole dotted path, so Kafka's property names work with or without quotes.
void set_key(Config& config, const std::string& key, const std::string& text, const Origin& origin) {
  const size_t dot = key.find('.');
  const std::string table = dot == std::string::npos ? "" : key.substr(0, dot);
  const std::string name = key.substr(dot + 1);
  if (table == "client") return config.set_client_property(name, text, origin);
  const std::string spelling = key == "storage" ? "storage.mode" : key == "storage_topic" ? "storage.topic" : key;
  if (const auto option = std::ranges::find(options(), spelling, &Option::key); option != options().end()) {
    return option->apply(config, text, origin);
  }
  if (table == "coordinator" && std::ranges::count(groups::Settings::property_names(), name) > 0) {
    config.coordinator[name] = without_unit(name, text);
    groups::Settings{}.set(name, config.coordinator[name]);
  } else if (table == "broker_ports") {
    const auto id = static_cast<BrokerId>(parse_number(name, 0, std::numeric_limits<BrokerId>::max()));
    config.broker_ports[id] = static_cast<uint16_t>(parse_number(text, 1, 65535));
  } else if (table == "limits" && limit_fields().contains(name)) {
    set_limit(config.limits, name, text);
  } else if (table == "identities") {
    set_identity(config.tls, name, text);
  } else if (table == "tokens") {
    set_token(config.access, name, text);
  } else if (key == "storage.partitions") {
    config.chosen_partitions = static_cast<int32_t>(parse_number(text, 1, max_partitions));
  } else {
    refuse_key(key);
  }
  config.origins[key] = origin;
}

void apply(const toml::table& table, const std::string& prefix, const std::string& file, Config& config) {
  for (const auto& [name, value] : table) {
    const std::string key = prefix + std::string(name.str());
    if (const auto* inner = value.as_table()) {
      apply(*inner, key + ".", file, config);
      continue;
    }
    const std::string place = fmt::format("{}:{}", file, value.source().begin.line);
    try {
      set_key(config, key, text_of(value), {"file", place});
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format("{}: {}: {}", place, protocol::quoted(key), error.what()));
    }
  }
}

}  // namespace

const std::map<std::string, size_t Limits::*>& limit_fields() {
  static const std::map<std::string, size_t Limits::*> fields{
      {"request_bytes", &Limits::request_bytes},
      {"group_request_bytes", &Limits::group_request_bytes},
      {"request_bytes_before_login", &Limits::request_bytes_before_login},
      {"reply_bytes", &Limits::reply_bytes},
      {"buffered_request_bytes", &Limits::buffered_request_bytes},
      {"unsent_bytes", &Limits::unsent_bytes},
      {"connections", &Limits::connections},
      {"requests_in_flight", &Limits::requests_in_flight},
      {"cached_verdicts", &Limits::cached_verdicts},
      {"handshake_seconds", &Limits::handshake_seconds},
      {"frame_seconds", &Limits::frame_seconds},
      {"groups", &Limits::groups},
      {"members", &Limits::members},
      {"http_body_bytes", &Limits::http_body_bytes},
      {"import_bytes", &Limits::import_bytes},
      {"unknown_topic_seconds", &Limits::unknown_topic_seconds},
  };
  return fields;
}

void read_config_file(const std::filesystem::path& path, Config& config) {
  try {
    apply(toml::parse(read_text_file(path)), "", path.string(), config);
  } catch (const toml::parse_error& error) {
    // The parser quotes what it saw, which may be the start of a password.
    const std::string_view cause = error.description().substr(0, error.description().find(", saw '"));
    throw std::runtime_error(
        fmt::format("{}:{}:{}: {}", path.string(), error.source().begin.line, error.source().begin.column, cause));
  }
}

}  // namespace dogear::config
