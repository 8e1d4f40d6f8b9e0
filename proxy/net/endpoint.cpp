#include "proxy/net/endpoint.h"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "protocol/text.h"

namespace dogear {

namespace {

// Empty if it is no address.
std::string address_bytes(const std::string& text) {
  std::string bytes(text.contains(':') ? sizeof(in6_addr) : sizeof(in_addr), '\0');
  return inet_pton(text.contains(':') ? AF_INET6 : AF_INET, text.c_str(), bytes.data()) == 1 ? bytes : "";
}

}  // namespace

Endpoint Endpoint::parse(std::string_view text, std::optional<uint16_t> default_port) {
  constexpr size_t longest_host = 253;
  const auto refuse = [&](std::string_view why) {
    return std::invalid_argument(fmt::format("{} is not HOST:PORT: {}", protocol::quoted(text), why));
  };
  if (text.contains("://")) throw refuse("leave out the scheme");

  std::string_view host = text;
  std::optional<uint16_t> port = default_port;
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    const auto [end, error] = std::from_chars(text.data() + colon + 1, text.data() + text.size(), port.emplace());
    if (error != std::errc{} || end != text.data() + text.size() || *port == 0) {
      throw refuse("the port must be from 1 to 65535");
    }
  }
  if (!port) throw refuse("the port is missing");

  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.contains(':')) {
    throw refuse("an IPv6 address goes in brackets");
  }
  if (host.empty()) throw refuse("the host is missing");
  if (host.size() > longest_host ||
      std::ranges::any_of(host, [](unsigned char c) { return c <= ' ' || c > '~' || c == ',' || c == '/'; })) {
    throw refuse("that is no host name");
  }
  return {std::string(host), *port};
}

std::string Endpoint::text() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

AddressRange AddressRange::parse(const std::string& text) {
  const size_t slash = text.find('/');
  AddressRange range;
  range.bytes_ = address_bytes(text.substr(0, slash));
  range.bits_ = 8 * range.bytes_.size();
  const bool has_size = slash == std::string::npos || absl::SimpleAtoi(text.substr(slash + 1), &range.bits_);
  if (range.bytes_.empty() || !has_size || range.bits_ > 8 * range.bytes_.size())
    throw std::invalid_argument(protocol::quoted(text) + " is neither an IP address nor a range such as 10.0.0.0/24");
  return range;
}

bool AddressRange::has(const std::string& address) const {
  const std::string other = address_bytes(address);
  if (other.size() != bytes_.size()) return false;
  for (size_t bit = 0; bit < bits_; ++bit) {
    if (((other[bit / 8] ^ bytes_[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

bool is_loopback(const std::string& host) {
  in_addr v4{};
  in6_addr v6{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return absl::EqualsIgnoreCase(host, "localhost");
}

std::string java_host(std::string_view address) {
  constexpr std::string_view v4_mapped("\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
  if (address.starts_with(v4_mapped)) address.remove_prefix(v4_mapped.size());
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(address[at]); };
  if (address.size() == 4) return fmt::format("/{}.{}.{}.{}", byte(0), byte(1), byte(2), byte(3));
  std::string text;
  for (size_t at = 0; at < address.size(); at += 2)
    text += fmt::format("{}{:x}", at == 0 ? '/' : ':', byte(at) << 8 | byte(at + 1));
  return text;
}

}  // namespace dogear
