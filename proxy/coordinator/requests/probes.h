#pragma once

#include "base/environment.h"
#include "base/limits.h"
#include "proxy/coordinator/connections.h"

namespace dogear::coordinator {

// The one error that every client, on every group API, answers by trying again.
constexpr Error try_again = Error::not_coordinator;

// A broker's message that it has no such group quotes the id. If that does not fit the wire, it answers with
// UNKNOWN_SERVER_ERROR instead.
inline bool says_no_such_group(Error error, const GroupId& id) {
  constexpr size_t rest_of_message = 100;
  return error == Error::group_id_not_found ||
         (error == Error::unknown_server_error && id.text.size() > protocol::max_string_size - rest_of_message);
}

// Sends dogear's own requests on a client's connection, so that the broker answers as it would answer that client.
// They carry the client's id too, so they count against its quota and nobody else's.
struct Probes {
  BrokerConnection& upstream;
  const Environment& environment;
  const Limits& limits;
  const std::string& cluster_id;  // whose groups dogear holds
  std::string_view client_id;     // of the request that is being served
  Instant throttled_until;        // the broker reads nothing more from the connection before then

  template <class Request>
  Task<typename Request::Response> call(const Request& request, protocol::Version version = Request::version) {
    auto response = co_await upstream.call(request, version, client_id);
    if constexpr (requires { response.throttle; }) {
      if (response.throttle > Timeout{0}) throttled_until = environment.now() + response.throttle;
    }
    co_return response;
  }

  // How many verdicts of one kind the connection caches for itself, beside those that it shares.
  size_t own_verdicts() const { return std::min<size_t>(limits.cached_verdicts, 1000); }

  // What is left of the broker's throttle time, for a client that should back off as it would on a broker's word.
  Timeout throttle() {
    if (throttled_until == Instant{}) return {};
    const auto left = std::chrono::ceil<Timeout>(throttled_until - std::min(throttled_until, environment.now()));
    if (left == Timeout{0}) throttled_until = {};
    return left;
  }
};

}  // namespace dogear::coordinator
