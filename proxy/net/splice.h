#pragma once

#include "proxy/net/socket.h"

namespace dogear {

// Moves `count` bytes between two sockets inside the kernel, as fast as the slower of them goes.
// False, with nothing moved, if there are no descriptors for a pipe.
Task<bool> splice(Socket& from, Socket& to, size_t count);

}  // namespace dogear
