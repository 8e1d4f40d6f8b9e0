// What the API says about groups. The field names are a promise to scripts.
#pragma once

#include "proxy/admin/api.h"
#include "proxy/shards/moves.h"

namespace dogear::admin {

// Local groups, and those of the cluster's that it can list.
boost::json::object list_groups(const Call& call);

boost::json::object describe_group(const Call& call);

ApiError refusal(const GroupId& group, const shards::Moves::Refusal& refusal);

}  // namespace dogear::admin
