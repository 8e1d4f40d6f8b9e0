#pragma once

#include "proxy/coordinator/job.h"

namespace dogear::coordinator {

// An import that a crash has cut short is taken back before any client is served. That is not for the replicated
// log, which keeps no order between its partitions' changes.
void take_back_open_imports(const Job& job);

}  // namespace dogear::coordinator
