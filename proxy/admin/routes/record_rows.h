#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// The records of a skip, of which the first `skipped` are. A long list loses its middle, and a long field its end.
boost::json::array record_rows(const std::vector<cluster::TopicRecord>& records, size_t skipped);

// Leaves only their offsets and times.
void remove_contents(boost::json::array& rows);

}  // namespace dogear::admin
