// A calm deploy, in any order, while replies are lost and dogear crashes.
#include <doctest/doctest.h>

#include "tests/simulation/rebalances/fleet.h"
#include "tests/simulation/seeds.h"

namespace dogear::simulation {
namespace {

using namespace std::chrono_literals;

void simulate_deploy(Run& run) {
  Node node(run, GroupId{"g"});
  const Catalog catalog(run);
  Fleet fleet(run, node, catalog, Fleet::Kind::deploy);
  const auto rounds = [&](int count) {
    for (; count > 0; --count) {
      node.advance(500ms);
      fleet.poll_all();
      fleet.commit_position();
      if (run.fault(15)) {
        node.crash();
        fleet.dogear_crashed();
      }
      node.write();
      fleet.check_owners();
    }
  };
  run.faults = false;
  rounds(40);
  fleet.require_settled();
  const int32_t epoch = fleet.epochs().front().first;
  const int revocations = fleet.revocations();

  if (run.sabotage != Sabotage::forget_policy) node.set_grace(60s);
  node.write();
  run.faults = true;
  while (fleet.deploy_one()) rounds(run.below(5));
  run.faults = false;
  rounds(200);
  fleet.require_settled();
  require(fleet.revocations() == revocations, "a partition was taken from a running member");
  require(fleet.epochs().back().first == epoch, "the group rebalanced");
}

TEST_CASE("a calm deploy takes no partition from a running member, whatever the order") {
  check_seeds(simulate_deploy, {"seats taken", "waits for a seat", "lost replies", "crashes"}, 2 * usual_seeds);
}

TEST_CASE("the same deploy without the policy does") {
  expect_failure(simulate_deploy, Sabotage::forget_policy, "taken from a running member");
}

}  // namespace
}  // namespace dogear::simulation
