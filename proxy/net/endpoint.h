#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace dogear {

struct Endpoint {
  std::string host;
  uint16_t port = 0;

  // HOST:PORT, with an IPv6 host in brackets. Throws std::invalid_argument.
  static Endpoint parse(std::string_view text, std::optional<uint16_t> default_port = std::nullopt);

  std::string text() const;

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
};

// An address, or a range such as 10.0.0.0/8.
class AddressRange {
 public:
  static AddressRange parse(const std::string& text);  // throws std::invalid_argument
  bool has(const std::string& address) const;

 private:
  std::string bytes_;
  size_t bits_ = 0;
};

// True for "localhost", 127.0.0.0/8 and ::1.
bool is_loopback(const std::string& host);

// The 4 or 16 bytes of an address as Java prints them, which is how Kafka shows a member's host.
std::string java_host(std::string_view address);

}  // namespace dogear
