#pragma once

#include <array>
#include <string>
#include <vector>

#include "protocol/messages/api_versions.h"
#include "proxy/relay/net/endpoint.h"
#include "proxy/relay/net/socket.h"
#include "proxy/relay/net/tls.h"

namespace dogear::relay {

// The versions that both a broker and dogear speak.
class ApiTable {
 public:
  using Offers = std::vector<protocol::ApiVersionsResponse::Offer>;

  ApiTable() { versions_.fill(protocol::no_versions); }
  explicit ApiTable(const Offers& broker);

  // Blocks. Throws std::runtime_error if no Kafka broker answers there.
  static ApiTable ask(const Endpoint& broker, const std::optional<TlsContext>& tls);

  // The same on a loop. Only connecting has a time limit.
  static Task<ApiTable> ask(Loop& loop, Endpoint broker, std::optional<TlsContext> tls);

  // For a known key.
  protocol::Versions of(protocol::ApiKey key) const { return versions_.at(static_cast<size_t>(key)); }
  Offers offers() const;

  // What dogear needs of a broker and this one lacks, such as "Metadata v12".
  std::vector<std::string> missing() const;

 private:
  std::array<protocol::Versions, protocol::api_key_count> versions_;
};

}  // namespace dogear::relay
