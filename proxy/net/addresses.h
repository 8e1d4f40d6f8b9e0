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
  Endpoint listen;                            // with port 0, the system chooses the brokers' ports too
  Endpoint advertise;                         // `listen` as clients reach it; brokers' ports are shifted alike
  std::map<BrokerId, uint16_t> broker_ports;  // in place of the listen port + 1 + the id

  // With either of these, brokers have no ports of their own.
  std::optional<Endpoint> broker_names;  // the host has {id} in it; port 0 stands for that of `advertise`
  bool single_port = false;

  // The port to listen on for that broker, or 0 if the system is to choose. The error says that it is out of range.
  std::expected<uint16_t, std::string> port_of(BrokerId id) const;

  // From a broker's id to its host in `broker_names`, and back.
  std::string name_of(BrokerId id) const;
  std::optional<BrokerId> broker_named(std::string_view name) const;
};

}  // namespace dogear
