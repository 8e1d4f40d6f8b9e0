#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// The Kafka records that a skip shows. The first `skipped` are marked as skipped. The middle of a long list is left
// out, and long fields are cut short.
boost::json::array record_rows(const std::vector<cluster::TopicRecord>& records, size_t skipped);

// Leaves only their offsets and times.
void remove_contents(boost::json::array& rows);

}  // namespace dogear::admin
