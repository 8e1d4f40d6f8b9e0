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
  Rebalances(Run& run, bool steers)
      : run_(run),
        steers_(steers),
        kind_(steers ? std::min(Fleet::Kind{run.below(5)}, Fleet::Kind::alike) : Fleet::Kind::any),
        node_(run, GroupId{"g"}),
        catalog_(run),
        fleet_(run, node_, catalog_, kind_),
        rolls_(steers ? run.one_in(4) : !run.one_in(4)),
        crashes_(run.one_in(2) ? 8 : 1) {
    if (steers && !run.one_in(5)) node_.set_grace(5s);
  }

  void step() {
    int roll = run_.below(steers_ ? 1000 : 950);
    const auto chance = [&](int weight) { return (roll -= weight) < 0 && roll + weight >= 0; };
    if (chance(550)) fleet_.poll_one();
    if (chance(35) && (!steers_ || run_.one_in(3))) fleet_.disturb_one();
    if (chance(15) && rolls_) fleet_.roll_one();
    if (chance(7) && (!steers_ || run_.one_in(3))) change_topics();
    if (chance(70)) steers_ ? fleet_.commit_position() : fleet_.commit_one();
    if (chance(180)) node_.write(run_.one_in(4) ? 1 : SIZE_MAX);
    if (chance(5)) node_.compact();
    if (chance(crashes_)) crash();
    if (chance(87)) node_.advance(run_.below(1600) * 1ms);
    if (chance(25)) fleet_.seek_one();
    if (chance(15)) fleet_.pause_or_resume_one();
    if (chance(6)) fleet_.stall_one();
    if (chance(2)) fleet_.drain_or_undrain_one();
    if (chance(2)) node_.set_grace(run_.below(4) * 4s);
    fleet_.check_owners();
  }

  void settle() {
    run_.faults = false;
    fleet_.start_all();
    rounds(50);
    if (kind_ == Fleet::Kind::any) fleet_.refresh_classic_leader();
    rounds(steers_ ? 40 : 20);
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
  const bool steers_;
  const Fleet::Kind kind_;
  Node node_;
  Catalog catalog_;
  Fleet fleet_;
  bool rolls_;
  int crashes_;  // each restarts every timeout, so some runs have few
};

template <bool steers = false>
void simulate_rebalances(Run& run) {
  Rebalances rebalances(run, steers);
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

TEST_CASE("under calm, pauses, seeks and drains, no partition has two owners, seeks hold, and all the rest is read") {
  check_seeds(simulate_rebalances<true>,
              {"seats taken", "waits for a seat", "ended grace times", "evicted owners", "late commits",
               "commits of positions", "partitions that stay paused", "members that stay drained",
               "topic changes that dogear noticed", "online upgrades", "crashes that lost changes"},
              2 * usual_seeds);
}

TEST_CASE("the simulation of rebalances notices broken rules") {
  SUBCASE("a member that keeps its position through a seek") {
    expect_failure(simulate_rebalances<true>, Sabotage::keep_positions, "undid a seek");
  }
  SUBCASE("a member that keeps what it says it has revoked") {
    expect_failure(simulate_rebalances, Sabotage::keep_partitions, "is owned twice");
  }
  SUBCASE("a log that drops changes") { expect_failure(simulate_rebalances, Sabotage::drop_changes, "replay gave"); }
}

}  // namespace
}  // namespace dogear::simulation
