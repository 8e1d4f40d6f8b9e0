#pragma once

#include <expected>

#include "proxy/groups/ownership.h"
#include "proxy/relay/local/local.h"

namespace dogear::relay {

enum class Obstacle { stays_upstream, no_clear_answer };

// Asks the group's real coordinator, on the client's connection, what it has under this id, and readies that for
// dogear. The caller has begun the adoption, so no request for the group goes upstream meanwhile.
Task<std::expected<groups::UpstreamGroup, Obstacle>> prepare_adoption(Local& local, const GroupId& id);

// Asks the cluster, and so learns whether it has the consumer protocol at all.
Task<protocol::ConsumerGroupDescribeResponse> describe_upstream_consumers(Local& local, const GroupId& id);

}  // namespace dogear::relay
