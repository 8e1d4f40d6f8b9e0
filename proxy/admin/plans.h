// What the routes that change offsets share.
#pragma once

#include "proxy/admin/api.h"
#include "proxy/shards/offset_edits.h"

namespace dogear::admin {

// Runs `edit` on the group, and gives the plan as JSON. Throws ApiError.
boost::json::object edit_offsets(const Call& call, const GroupId& group, shards::OffsetEdits::Options options,
                                 const std::function<shards::OffsetEdits::Plan(shards::OffsetEdits&)>& edit);

// As an export has them.
boost::json::array local_offsets(const Call& call, const std::optional<GroupId>& only);

}  // namespace dogear::admin
