#pragma once

#include "tests/simulation/world/client.h"
#include "tests/simulation/world/deployment.h"

namespace dogear::simulation {

// Releases, adopts, resets or expires the group, and waits until that is done or refused.
void operate_on(Application& application, Deployment& deployment, OffsetChecker& checker);

// Fails the run if the group is in conflict though nobody bypasses dogear.
void check_for_conflict(const Application& application, Deployment& deployment);

}  // namespace dogear::simulation
