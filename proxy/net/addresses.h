#pragma once

#include <expected>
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

  // With either of these, brokers have no ports of their own.
  std::optional<Endpoint> broker_names;  // the host has {id} in it; port 0 stands for that of `advertise`
  bool single_port = false;

  // Where a broker's own port listens. 0 is any that is free.
  std::expected<uint16_t, std::string> port_of(BrokerId id) const;

  std::string name_of(BrokerId id) const;
  std::optional<BrokerId> broker_named(std::string_view name) const;
};

}  // namespace dogear
