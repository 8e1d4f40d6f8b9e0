// The ports and the clients' connections that stay open while dogear restarts.
//
// A client that loses all its connections at once goes back to its bootstrap servers. Java 4 then rebalances, and
// librdkafka's transactional producer hangs.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "protocol/types.h"
#include "proxy/net/endpoint.h"
#include "proxy/net/owned_descriptor.h"

namespace dogear::relay {

struct KeptPort {
  OwnedDescriptor socket;
  Endpoint endpoint;
};

// A client's connection with no request in flight. One with TLS or a login cannot be resumed, since that state ends
// with the process. It is kept only to be closed later, in ClosingSteps.
struct KeptConnection {
  OwnedDescriptor socket;
  BrokerId broker = -1;
  bool can_resume = false;
  std::string host;                    // as Java prints it
  std::string unread;                  // what was taken from the socket, and not served
  std::chrono::milliseconds pause{0};  // before it connects to its broker again
};

struct KeptSockets {
  std::vector<KeptPort> ports;
  std::vector<KeptConnection> connections;
};

}  // namespace dogear::relay
