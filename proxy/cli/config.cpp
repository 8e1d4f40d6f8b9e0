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

constexpr auto all_options = std::to_array<Option>({
    {"upstream", "HOST:PORT[,...]", "Brokers of the Kafka cluster (required)", set_upstream},
    {"listen", "HOST:PORT", "The bootstrap port; broker N gets this port + 1 + N [127.0.0.1:9092]",
     [](Config& config, std::string_view text) { config.listen = Endpoint::parse(text); }},
    {"advertise", "HOST[:PORT]", "How clients reach the bootstrap port, if not as it listens",
     [](Config& config, std::string_view text) { config.advertise = Endpoint::parse(text, 0); }},
    {"http", "HOST:PORT", "The port for health checks and operators [127.0.0.1:9080]",
     [](Config& config, std::string_view text) { config.http = Endpoint::parse(text); }},
    {"data-dir", "DIR", "Where offsets and groups are kept [dogear-data]", set_data_dir},
    {"mirror", "on|off", "Copy offsets to the cluster [on]",
     [](Config& config, std::string_view text) { config.mirror = parse_switch(text); }},
    {"groups", "PATTERN[,...]", "Groups that dogear adopts, as shell patterns [*]",
     [](Config& config, std::string_view text) { config.adoption.include = parse_list(text); }},
    {"exclude-groups", "PATTERN[,...]", "Groups that it leaves to the cluster",
     [](Config& config, std::string_view text) { config.adoption.exclude = parse_list(text); }},
    {"observe-only", "", "Adopt no group",
     [](Config& config, std::string_view text) { config.adoption.observe_only = parse_switch(text); }},
    {"threads", "N", "Network threads [one for each core]",
     [](Config& config, std::string_view text) { config.threads = parse_number(text, 1, 256); }},
    {"log-level", "LEVEL", "debug, info, warn or error [info]", set_log_level},
});

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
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

relay::Addresses Config::addresses() const {
  Endpoint advertised = advertise.value_or(listen);
  if (advertised.port == 0) advertised.port = listen.port;
  // No client can connect to "every interface".
  if (advertised.host == "0.0.0.0" || advertised.host == "::") advertised.host = host_name();
  return {upstream, listen, advertised, broker_ports};
}

}  // namespace dogear::cli
