// The network between simulated processes. network.cpp is linked in place of proxy/net/socket.cpp, so the product's
// sessions and links run on it as they are.
#pragma once

#include <map>

#include "proxy/net/socket.h"
#include "tests/simulation/world/scheduler.h"

namespace dogear::simulation {

struct ConnectionEnd;
struct Port;

// There is one at a time.
class Network {
 public:
  Network();
  Network(Network&&) = delete;
  ~Network();

  static Network& current();

  // How long a message takes. While there are faults, a few take much longer.
  static std::chrono::microseconds latency();

  void disconnect(const Process& process);
  void cut_from_broker(Process& process, Instant until);
  // As a firewall might. What is on its way is lost.
  void reset_a_connection();

  std::map<std::string, std::weak_ptr<Port>> ports;
  std::vector<std::weak_ptr<ConnectionEnd>> ends;
  std::map<int, std::shared_ptr<ConnectionEnd>> not_yet_accepted;  // by descriptor
  int last_descriptor = 1'000'000;
};

}  // namespace dogear::simulation
