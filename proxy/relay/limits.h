#pragma once

#include <chrono>
#include <cstddef>

namespace dogear::relay::limits {

// A relayed request. It streams, and the broker's own limit is the one that counts: ten times less by default.
constexpr size_t request_size = size_t{1} << 30;

// A request that dogear reads whole.
constexpr size_t local_request_size = size_t{100} << 20;

// A response that dogear reads whole, to rewrite it or for its own use.
constexpr size_t buffered_response_size = size_t{256} << 20;

// A reply of dogear's own.
constexpr size_t reply_size = size_t{256} << 20;

// What dogear reads of a relayed request: its header and first field.
constexpr size_t request_start_size = size_t{128} << 10;

// Past this, a connection is not read until the broker has answered.
constexpr size_t relayed_requests_in_flight = 1024;

// Verdicts that one connection remembers, of each kind.
constexpr size_t cached_verdicts = 10'000;
constexpr std::chrono::seconds verdict_age{5};

constexpr std::chrono::seconds connect_time{3};

// For a broker to answer a request of dogear's own. A whole group may be waiting for it.
constexpr std::chrono::seconds probe_time{30};

// For one side of a connection to take what is left for it, once the other has closed.
constexpr std::chrono::seconds closing_time{30};

// For requests in flight, on SIGTERM.
constexpr std::chrono::seconds stopping_time{2};

}  // namespace dogear::relay::limits
