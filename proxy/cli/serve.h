#pragma once

#include "proxy/cli/config.h"

namespace dogear::cli {

// Runs until SIGTERM or SIGINT. Throws, with one line that names the cause, if it cannot start or stop cleanly.
void serve(const Config& config);

}  // namespace dogear::cli
