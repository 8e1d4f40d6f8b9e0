#pragma once

#include "proxy/coordinator/connections.h"
#include "proxy/coordinator/event_log.h"
#include "proxy/faults/rules.h"
#include "proxy/net/channel.h"

namespace dogear::faults {

// The connection that a request has come on.
struct Client {
  Channel& channel;
  Executor& executor;
  coordinator::BrokerConnection& broker;
  coordinator::RequestHandler& handler;
  coordinator::EventLog& events;
  // Sends a response of the broker's, with dogear's addresses in it.
  std::function<void(std::string_view frame, const protocol::RequestHead&)> pass_on;
};

// Shows a request to the fault rules, and does what the one that fires asks for. Then, unless that was the end of it,
// the client's handler serves it. False if dogear does not answer that API, and the request is still to be relayed.
// Throws Disconnected to close the connection.
Task<bool> serve_with_faults(Client client, Faults& faults, std::string_view frame,
                             const LogPartitions* scope = nullptr);

}  // namespace dogear::faults
