// The TOML file, and the token file.
#include <algorithm>
#include <fstream>

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <toml++/toml.h>

#include "protocol/text.h"
#include "proxy/cli/config.h"
#include "proxy/groups/settings.h"

namespace dogear::cli {
namespace {

constexpr size_t max_file_size = size_t{1} << 20;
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

void set_option(Config& config, const std::string& key, const toml::node& value) {
  std::vector<std::string> keys;
  for (const Option& option : options()) {
    std::string& name = keys.emplace_back(option.name);
    std::ranges::replace(name, '-', '_');
    if (name == key) return option.apply(config, text_of(value));
  }
  throw std::invalid_argument(
      fmt::format("no such key; the top level has {}, and the tables broker_ports, client, coordinator, identities, "
                  "limits and storage",
                  fmt::join(keys, ", ")));
}

void set_limit(relay::Limits& limits, const std::string& name, const std::string& value) {
  using relay::Limits;
  static const std::map<std::string_view, size_t Limits::*> fields{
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
  };
  const auto found = fields.find(name);
  if (found == fields.end()) {
    std::string names;
    for (const auto& [known, field] : fields) names += fmt::format("{}{}", names.empty() ? "" : ", ", known);
    throw std::invalid_argument("no such key; [limits] has " + names);
  }
  // A frame's size has 31 bits, and a reply is somewhat more than the bytes that count against its limit.
  const int64_t most = name == "buffered_request_bytes" ? std::numeric_limits<int64_t>::max() : int64_t{1} << 30;
  limits.*found->second = parse_number(value, 1, most);
}

void set_identity(relay::TlsSettings& tls, const std::string& path, std::string value) {
  const size_t dot = path.rfind('.');
  const std::string field = dot == std::string::npos ? "" : path.substr(dot + 1);
  if (field != "subject" && field != "certificate" && field != "key") {
    throw std::invalid_argument("no such key; each [identities.NAME] has subject, certificate and key");
  }
  auto& identity = tls.identities[path.substr(0, dot)];
  (field == "subject" ? identity.subject
   : field == "key"   ? identity.certificate.key
                      : identity.certificate.chain) = std::move(value);
}

// `key` is the whole dotted path, so Kafka's property names work with or without quotes.
void set(Config& config, const std::string& key, const toml::node& value) {
  const size_t dot = key.find('.');
  const std::string table = dot == std::string::npos ? "" : key.substr(0, dot);
  const std::string name = key.substr(dot + 1);
  if (table == "client") {
    config.client[name] = text_of(value);
  } else if (table == "coordinator") {
    groups::Settings{}.set(name, text_of(value));
    config.coordinator[name] = text_of(value);
  } else if (table == "broker_ports") {
    const auto id = static_cast<BrokerId>(parse_number(name, 0, std::numeric_limits<BrokerId>::max()));
    config.broker_ports[id] = static_cast<uint16_t>(parse_number(text_of(value), 1, 65535));
  } else if (table == "limits") {
    set_limit(config.limits, name, text_of(value));
  } else if (table == "identities") {
    set_identity(config.tls, name, text_of(value));
  } else if (key == "storage.mode" || key == "storage.topic") {
    set_option(config, name == "mode" ? "storage" : "storage_topic", value);
  } else if (table == "storage") {
    if (name != "partitions") throw std::invalid_argument("no such key; [storage] has mode, partitions and topic");
    config.partitions = static_cast<int32_t>(parse_number(text_of(value), 1, max_partitions));
  } else {
    set_option(config, key, value);
  }
}

void apply(const toml::table& table, const std::string& prefix, const std::string& file, Config& config) {
  for (const auto& [name, value] : table) {
    const std::string key = prefix + std::string(name.str());
    if (const auto* inner = value.as_table()) {
      apply(*inner, key + ".", file, config);
      continue;
    }
    try {
      set(config, key, value);
    } catch (const std::invalid_argument& error) {
      throw std::runtime_error(
          fmt::format("{}:{}: {}: {}", file, value.source().begin.line, protocol::quoted(key), error.what()));
    }
  }
}

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(max_file_size + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    throw std::runtime_error(fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(errno)));
  }
  text.resize(file.gcount());
  if (text.size() > max_file_size) throw std::runtime_error(fmt::format("{} is over 1 MiB", path.string()));
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw std::runtime_error(fmt::format("{} is in UTF-16; save it as UTF-8", path.string()));
  }
  return text;
}

}  // namespace

std::string read_http_token(const std::string& file) {
  constexpr size_t shortest = 16;
  const char* variable = std::getenv("DOGEAR_HTTP_TOKEN");  // NOLINT(concurrency-mt-unsafe): no thread has started
  if (file.empty() && (variable == nullptr || *variable == '\0')) return "";
  std::string token = file.empty() ? variable : read_file(file);
  if (token.starts_with("\xEF\xBB\xBF")) token.erase(0, 3);
  absl::StripAsciiWhitespace(&token);
  if (token.size() >= shortest && std::ranges::all_of(token, absl::ascii_isgraph)) return token;
  throw std::runtime_error(fmt::format("the token in {} must be at least {} ASCII characters, without spaces",
                                       file.empty() ? "DOGEAR_HTTP_TOKEN" : file, shortest));
}

std::string read_peer_secret() {
  const char* variable = std::getenv("DOGEAR_PEER_SECRET");  // NOLINT(concurrency-mt-unsafe): no thread has started
  return variable == nullptr ? "" : variable;
}

void read_config_file(const std::filesystem::path& path, Config& config) {
  try {
    apply(toml::parse(read_file(path)), "", path.string(), config);
  } catch (const toml::parse_error& error) {
    throw std::runtime_error(fmt::format("{}:{}: {}", path.string(), error.source().begin.line, error.description()));
  }
}

}  // namespace dogear::cli
