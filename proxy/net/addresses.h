#pragma once

#include <map>
#include <vector>

#include "protocol/types.h"
#include "proxy/net/endpoint.h"

namespace dogear {

// Where dogear listens, and what it tells clients.
struct Addresses {
  std::vector<Endpoint> upstream;
  Endpoint listen;                            // with port 0, every port is any that is free
  Endpoint advertise;                         // stands for `listen`; brokers' ports are as far from it
  std::map<BrokerId, uint16_t> broker_ports;  // in place of the listen port + 1 + the id
};

}  // namespace dogear
