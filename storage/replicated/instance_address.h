#pragma once

#include <string_view>

namespace dogear::storage::replicated {

// An instance is known by its peer address. One without --peer is known by this prefix and the address that its clients
// use. Other releases look for the same text in the log's topic.
inline constexpr std::string_view no_peer_port = "no peer port, at ";

// An instance's address without that prefix, for messages.
inline std::string_view host_and_port(std::string_view address) {
  return address.substr(address.starts_with(no_peer_port) ? no_peer_port.size() : 0);
}

}  // namespace dogear::storage::replicated
