#pragma once

#include "tests/simulation/world/model_cluster.h"

namespace dogear::simulation {

// The body of the broker's process: serves the model on its port until that process is killed.
void run_broker(ModelCluster& cluster);

}  // namespace dogear::simulation
