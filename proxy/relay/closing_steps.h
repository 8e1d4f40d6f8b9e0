#pragma once

#include <array>
#include <chrono>
#include <map>
#include <optional>

#include "proxy/relay/kept_sockets.h"

namespace dogear::relay {

// Closes the connections that cannot be resumed after a restart, so that no client loses all its brokers at once.
//
// librdkafka counts a broker as down until it next connects to one, and it connects only when it has something to send.
// So the first step closes a third of the brokers' connections, which makes each client ask another broker for
// metadata. The next two steps close only connections on which a request waits, a third of the brokers each: the client
// connects again to repeat it. The last step closes the rest.
class ClosingSteps {
 public:
  explicit ClosingSteps(std::map<BrokerId, std::vector<OwnedDescriptor>> connections);

  // Takes the next step. Gives the pause before another, or null if all connections are closed.
  std::optional<std::chrono::milliseconds> take();

 private:
  std::array<std::vector<OwnedDescriptor>, 3> thirds_;
  size_t taken_ = 0;
};

}  // namespace dogear::relay
