#pragma once

#include "proxy/relay/broker_line.h"
#include "proxy/relay/limits.h"

namespace dogear::relay {

// The one error that every client, on every group API, answers by trying again.
constexpr Error try_again = Error::not_coordinator;

// Sends dogear's own requests on a client's connection, so that the broker answers as it would answer that client.
// They carry the client's id too, so they count against its quota and nobody else's.
struct Probes {
  BrokerLine& upstream;
  const Limits& limits;
  std::string_view client_id;  // of the request that is being served

  template <class Request>
  auto call(const Request& request, protocol::Version version = Request::version) {
    return upstream.call(request, version, client_id);
  }
};

}  // namespace dogear::relay
