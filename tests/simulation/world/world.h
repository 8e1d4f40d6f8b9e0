#pragma once

#include "tests/simulation/run.h"

namespace dogear::simulation {

// One run: some minutes of clients, operators and faults, and then time to settle. With DOGEAR_TRACE set it prints all
// that happens.
void simulate_world(Run& run);

}  // namespace dogear::simulation
