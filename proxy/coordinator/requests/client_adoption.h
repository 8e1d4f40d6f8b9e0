#pragma once

#include "proxy/coordinator/requests/request_context.h"
#include "proxy/groups/ownership/ownership.h"

namespace dogear::coordinator {

// `prepare_adoption`, asking on the client's connection and so with the client's rights.
Task<groups::UpstreamGroup> prepare_adoption_as_client(RequestContext& context, const GroupId& id);

// Two steps of that adoption, which comparisons use too. They throw as an UpstreamReader does.
Task<groups::UpstreamGroup> describe_as_client(RequestContext& context, const GroupId& id);
Task<Offsets> read_offsets_as_client(RequestContext& context, const GroupId& id, bool require_stable);

// Asks the cluster, and so learns whether it has the consumer protocol at all.
Task<protocol::ConsumerGroupDescribeResponse> describe_upstream_consumers(RequestContext& context, const GroupId& id);

}  // namespace dogear::coordinator
