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
  // Sends a broker's response to the client, with its addresses rewritten.
  std::function<void(std::string_view frame, const protocol::RequestHead&)> pass_on;
};

// Matches a request against the fault rules, and carries out the action of the rule that fires, if any. Unless that has
// answered the request, the client's handler then serves it. False if dogear does not answer that API, so the caller
// must relay the request. Throws Disconnected to close the connection.
Task<bool> serve_with_faults(Client client, Faults& faults, std::string_view frame,
                             const LogPartitions* scope = nullptr);

}  // namespace dogear::faults
