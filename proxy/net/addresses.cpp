#include "proxy/net/addresses.h"

#include <charconv>
#include <limits>

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

namespace dogear {

std::expected<uint16_t, std::string> Addresses::port_of(BrokerId id) const {
  const auto mapped = broker_ports.find(id);
  if (listen.port == 0 && mapped == broker_ports.end()) return 0;
  const int64_t port = mapped != broker_ports.end() ? mapped->second : int64_t{listen.port} + 1 + id;
  for (const int64_t one : {port, port - listen.port + advertise.port}) {
    if (one < 1 || one > std::numeric_limits<uint16_t>::max())
      return std::unexpected(fmt::format("{} is out of range", one));
  }
  return static_cast<uint16_t>(port);
}

std::string Addresses::name_of(BrokerId id) const {
  return absl::StrReplaceAll(broker_names->host, {{"{id}", std::to_string(id)}});
}

std::optional<BrokerId> Addresses::broker_named(std::string_view name) const {
  if (!broker_names) return std::nullopt;
  if (name.ends_with('.')) name.remove_suffix(1);
  const size_t start = broker_names->host.find("{id}");
  const size_t around = broker_names->host.size() - std::string_view("{id}").size();
  if (name.size() <= around) return std::nullopt;
  BrokerId id = -1;
  std::from_chars(name.data() + start, name.data() + start + name.size() - around, id);
  return id >= 0 && absl::EqualsIgnoreCase(std::string(name), name_of(id)) ? std::optional{id} : std::nullopt;
}

}  // namespace dogear
