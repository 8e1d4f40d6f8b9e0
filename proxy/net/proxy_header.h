#pragma once

#include <optional>

#include "proxy/net/socket.h"

namespace dogear {

// Reads the header of HAProxy's PROXY protocol, version 1 or 2, and not a byte more. Gives the client's host as Java
// prints it, or null if the header names none, as a health check's does. Throws std::runtime_error.
Task<std::optional<std::string>> read_proxy_header(Socket& socket);

// Peeks at the first bytes to tell a PROXY header from HTTP or TLS. It consumes nothing.
Task<bool> begins_with_proxy_header(Socket& socket, Loop& loop);

}  // namespace dogear
