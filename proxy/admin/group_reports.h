// What the API says about groups. The field names are a promise to scripts.
#pragma once

#include "proxy/admin/api.h"

namespace dogear::admin {

// Local groups, and those of the cluster's that it can list.
boost::json::object list_groups(const Call& call);

boost::json::object describe_group(const Call& call);

// For an answer whose `groups` come from several instances.
HttpResponse sorted_by_group(const Call& call, boost::json::object answer);

}  // namespace dogear::admin
