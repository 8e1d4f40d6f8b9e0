// An import takes up to three steps on every instance: all groups are planned; then all are changed, under one batch
// number; and if any of that fails, the batch is undone.
#pragma once

#include "proxy/admin/routes/api.h"

namespace dogear::admin {

// Runs one of these steps on this instance. The query says which.
boost::json::object take_import_step(const Call& call);
constexpr Route import_step{"POST", "v1/offsets/import-step", Route::Reach::between_instances, take_import_step};

// Undoes a batch. Throws std::runtime_error unless every instance has done so.
void take_back_everywhere(const Services& services, int64_t batch);

}  // namespace dogear::admin
