// The local groups' offsets, for exports and snapshots. Without `only`, each covers all of the call's groups.
#pragma once

#include "proxy/admin/api.h"

namespace dogear::admin {

// Takes in the offsets of transactions that have committed since the mirror's last round.
void take_in_transactions(const Call& call, const std::optional<GroupId>& only);

// Does that first. Gives export rows.
boost::json::array local_offsets(const Call& call, const std::optional<GroupId>& only);

boost::json::object export_row(const GroupId& group, std::string_view topic, int32_t partition, int64_t offset,
                               int32_t epoch, std::string_view metadata);

}  // namespace dogear::admin
