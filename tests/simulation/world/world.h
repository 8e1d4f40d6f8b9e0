#pragma once

#include "tests/simulation/run.h"

namespace dogear::simulation {

// One run: some minutes of clients, operators and faults, and then time to settle.
void simulate_world(Run& run);

// One group's consumers leave dogear for the cluster, in one of the ways that an incident can go, and come back.
void simulate_incident(Run& run);

// One of three instances fails in each way in turn, and nothing else does. Its groups must be served again in time.
void simulate_failovers(Run& run);

}  // namespace dogear::simulation
