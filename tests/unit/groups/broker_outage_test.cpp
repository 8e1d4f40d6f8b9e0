#include "proxy/groups/membership/broker_outage.h"

#include "tests/unit/groups/scenario.h"

namespace dogear::groups {
namespace {

void sit_out_an_outage(Scenario& scenario) {
  scenario.run([](StepContext&, Group& found) { begin_outage(found); });
  scenario.advance(10min);
  scenario.run([](StepContext& step, Group& found) { note_coordinator(step, found, 2); });
}

TEST_CASE_FIXTURE(StableGroup, "after an outage every member has a whole session again, and no more") {
  advance(9s);
  sit_out_an_outage(*this);
  keep_alive(ada, 9s);
  CHECK(state() == "Stable");
  keep_alive(ada, 2s);
  CHECK(heartbeat(bob) == Error::unknown_member_id);
}

TEST_CASE_FIXTURE(StableGroup, "an outage does not use up a rebalance's time") {
  join(ada);
  sit_out_an_outage(*this);
  advance(5s);
  join(bob);
  CHECK(bob.generation() == 2);

  sit_out_an_outage(*this);
  advance(5s);
  sync(ada);
  sync(bob);
  CHECK(state() == "Stable");
  CHECK(bob.sync_error() == Error::none);
}

}  // namespace
}  // namespace dogear::groups
