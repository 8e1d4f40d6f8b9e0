// Offsets and plans as JSON, for the routes that export and change them.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

boost::json::object participant_row(const storage::Participant& member);
boost::json::object plan_row(const coordinator::EditPlan& plan);
boost::json::array difference_rows(const std::vector<groups::Difference>& differences);

// The rows of an export, which leave out negative offsets.
void add_offset_rows(const coordinator::GroupOffsets& group, boost::json::array& rows);
boost::json::array local_offset_rows(const Call& call, const std::optional<GroupId>& only);

}  // namespace dogear::admin
