#pragma once

#include <chrono>
#include <cstddef>

#include "protocol/types.h"

namespace dogear {

// The settings of the configuration's [limits] section. deploy/dogear.toml says what happens past each.
struct Limits {
  size_t request_bytes = 1024 * mebibyte;              // relayed ones stream, and the broker has a limit of its own
  size_t group_request_bytes = 100 * mebibyte;         // those that dogear reads whole
  size_t request_bytes_before_login = 512 * kibibyte;  // the same, until the client has logged in
  size_t reply_bytes = 256 * mebibyte;                 // dogear's own replies, and those that it rewrites
  size_t buffered_request_bytes = 1024 * mebibyte;     // of all connections, counting requests over `small_request`
  size_t unsent_bytes = 256 * kibibyte;                // for one side of a connection, before the other is paused
  size_t connections = 100'000;
  size_t requests_in_flight = 1024;  // relayed, on one connection
  size_t cached_verdicts = 100'000;  // of groups, and again of topics, for one identity and broker
  size_t handshake_seconds = 30;
  size_t frame_seconds = 120;
  size_t groups = 1'000'000;
  size_t members = 50'000;  // of one group, with the ids that are handed out but not yet used
  size_t http_body_bytes = mebibyte;
  size_t import_bytes = 256 * mebibyte;
  size_t unknown_topic_seconds = 300;  // before the topic counts as deleted, and its offsets are removed
};

// Requests up to this size do not count towards `buffered_request_bytes`.
constexpr size_t small_request = 64 * kibibyte;

// What dogear reads of a relayed request: its header and first field.
constexpr size_t request_start_size = 128 * kibibyte;

// How long a probe's answer about a client's rights stays valid.
constexpr std::chrono::seconds verdict_age{5};

// The rest are timeouts.
constexpr std::chrono::seconds connect_time{3};

// For another instance to accept a connection, and as long again to authenticate.
constexpr std::chrono::seconds link_time{2};

// For what is sent on a link to reach the other instance's machine.
constexpr std::chrono::milliseconds link_delivery_time{1500};

// For a partition of the replicated log to get an owner that can be reached.
constexpr std::chrono::seconds failover_time{15};

// For a change that a reply waits for to become durable, when the log does not say that it has stopped.
constexpr std::chrono::seconds durability_time{30};

// For a broker to answer a request of dogear's own. A whole group may be waiting for it.
constexpr std::chrono::seconds probe_time{30};

// For one side of a connection to take what is left for it, once the other has closed.
constexpr std::chrono::seconds closing_time{30};

// For requests in flight, on SIGTERM.
constexpr std::chrono::seconds stopping_time{2};

}  // namespace dogear
