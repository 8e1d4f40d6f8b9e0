#pragma once

#include "proxy/coordinator/version_table.h"
#include "proxy/net/socket.h"
#include "proxy/net/tls.h"

namespace dogear::relay {

// Sends ApiVersions on a new connection, and blocks. Throws std::runtime_error if no Kafka broker answers there.
coordinator::VersionTable ask_versions(const Endpoint& broker, const std::optional<TlsContext>& tls);
// The same on a loop. Only connecting has a time limit.
Task<coordinator::VersionTable> ask_versions(Loop& loop, Endpoint broker, std::optional<TlsContext> tls);

}  // namespace dogear::relay
