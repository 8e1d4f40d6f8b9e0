// The TOML file.
#include <algorithm>
#include <fstream>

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
    if (name == key) return option.set(config, text_of(value));
  }
  throw std::invalid_argument(
      fmt::format("no such key; the top level has {}, and the tables broker_ports, client, coordinator and storage",
                  fmt::join(keys, ", ")));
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
  } else if (table == "storage") {
    if (name != "partitions") throw std::invalid_argument("no such key; [storage] has partitions");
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

void read_config_file(const std::filesystem::path& path, Config& config) {
  try {
    apply(toml::parse(read_file(path)), "", path.string(), config);
  } catch (const toml::parse_error& error) {
    throw std::runtime_error(fmt::format("{}:{}: {}", path.string(), error.source().begin.line, error.description()));
  }
}

}  // namespace dogear::cli
