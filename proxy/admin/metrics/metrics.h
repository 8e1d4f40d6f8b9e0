#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// This instance's metrics, in Prometheus' text format.
std::string render_metrics(const Services& services);

}  // namespace dogear::admin
