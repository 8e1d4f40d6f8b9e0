// What the routes that change offsets share.
#pragma once

#include "proxy/admin/api.h"
#include "proxy/shards/offset_edits.h"

namespace dogear::admin {

// Runs `edit` on the group, and gives the plan as JSON. Throws ApiError.
boost::json::object edit_offsets(const Call& call, const GroupId& group, shards::OffsetEdits::Options options,
                                 const std::function<shards::OffsetEdits::Plan(shards::OffsetEdits&)>& edit);

// Lets the edits of that many groups share what the cluster says of its own groups.
void prepare_for_groups(shards::OffsetEdits::Options& options, size_t count);

// Runs an import into each of these groups, up to the first that is refused.
boost::json::array import_groups(const Call& call, std::map<GroupId, std::vector<groups::Wish>> wishes,
                                 shards::OffsetEdits::Options options, shards::OffsetEdits::Import how);

}  // namespace dogear::admin
