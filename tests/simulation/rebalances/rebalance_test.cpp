// Who owns which partition in groups of either protocol or both, while clients, topics and dogear come and go.
// DOGEAR_SEEDS chooses the seeds, as in world_test.cpp.
#include <doctest/doctest.h>

#include "tests/simulation/rebalances/fleet.h"
#include "tests/simulation/seeds.h"

namespace dogear::simulation {
namespace {

using namespace std::chrono_literals;

class Rebalances {
 public:
  explicit Rebalances(Run& run)
      : run_(run),
        node_(run, GroupId{"g"}),
        catalog_(run),
        fleet_(run, node_, catalog_),
        rolls_(!run.one_in(4)),
        crashes_(run.one_in(2) ? 8 : 1) {}

  void step() {
    int roll = run_.below(950);
    const auto chance = [&](int weight) { return (roll -= weight) < 0 && roll + weight >= 0; };
    if (chance(550)) fleet_.poll_one();
    if (chance(35)) fleet_.disturb_one();
    if (chance(15) && rolls_) fleet_.roll_one();
    if (chance(7)) change_topics();
    if (chance(70)) fleet_.commit_one();
    if (chance(180)) node_.write(run_.one_in(4) ? 1 : SIZE_MAX);
    if (chance(5)) node_.compact();
    if (chance(crashes_)) crash();
    if (chance(87)) node_.advance(run_.below(1600) * 1ms);
    fleet_.check_owners();
  }

  void settle() {
    run_.faults = false;
    fleet_.start_all();
    rounds(50);
    fleet_.refresh_classic_leader();
    rounds(20);
    fleet_.require_settled();
    require(node_.unanswered() == 0, "a request never got its reply");

    const auto before = fleet_.epochs();
    crash();
    rounds(15);
    require(fleet_.epochs() == before, "a restart disturbed a settled group");
    fleet_.require_settled();
  }

 private:
  void rounds(int count) {
    for (; count > 0; --count) {
      node_.advance(1s);
      fleet_.check_owners();
      fleet_.poll_all();
      node_.write();
      fleet_.check_owners();
    }
  }

  void change_topics() {
    catalog_.change();
    fleet_.topics_changed();
  }

  void crash() {
    node_.crash();
    fleet_.dogear_crashed();
  }

  Run& run_;
  Node node_;
  Catalog catalog_;
  Fleet fleet_;
  bool rolls_;
  int crashes_;  // each restarts every timeout, so some runs have few
};

void simulate_rebalances(Run& run) {
  Rebalances rebalances(run);
  for (int count = 0; count < 2000; ++count) rebalances.step();
  rebalances.settle();
}

TEST_CASE("whatever happens, no partition has two owners, and groups of both protocols settle") {
  check_seeds(simulate_rebalances, {"revocations",
                                    "cooperative revocations",
                                    "lost replies",
                                    "fenced members",
                                    "consumer leaves",
                                    "static leaves",
                                    "unreleased instance ids",
                                    "assignments by regex",
                                    "grown topics",
                                    "deleted topics",
                                    "recreated topics",
                                    "online upgrades",
                                    "online downgrades",
                                    "classic assignments in mixed groups",
                                    "commits of owners",
                                    "stale commits",
                                    "session timeouts",
                                    "rebalance timeouts",
                                    "crashes that lost changes",
                                    "shuffled replays"});
}

TEST_CASE("the simulation of rebalances notices broken rules") {
  SUBCASE("a member that keeps what it says it has revoked") {
    expect_failure(simulate_rebalances, Sabotage::keep_partitions, "is owned twice");
  }
  SUBCASE("a log that drops changes") { expect_failure(simulate_rebalances, Sabotage::drop_changes, "replay gave"); }
}

}  // namespace
}  // namespace dogear::simulation
