// Whole instances of dogear, with either log, between random clients and operators and a model of the cluster.
// Only sockets, the disk, the clock and the cluster are replaced. Instances crash and freeze, connections break, writes
// are lost or land late, and the broker goes away or comes back with empty metadata. It checks that:
//   - commits and fetches are linearizable, apart from commits that bypass dogear, and what the cluster holds while a
//     member that bypasses dogear is there;
//   - no partition has two owners;
//   - the cluster's copy of an offset is never lost, and no conflict is raised without cause (a pending first offset
//     counts as one);
//   - once the faults stop, every group settles, can be adopted and can be released.
//
// Each check has a test in which a planted mistake must trip it. The local log's own threads, the HTTP API and
// librdkafka are left to other tests.
//
//   DOGEAR_SEEDS=1-500 build/release/world_tests -tc='whatever*'              many seeds
//   DOGEAR_SEEDS=17 DOGEAR_TRACE=1 build/release/world_tests -tc='whatever*'  all that happens in one
#include "tests/simulation/world/world.h"

#include <doctest/doctest.h>

#include "tests/simulation/seeds.h"

namespace dogear::simulation {
namespace {

TEST_CASE("whatever happens, offsets are linearizable, no partition has two owners, no copy is lost, and all settles") {
  const auto began = std::chrono::steady_clock::now();
  auto events = check_seeds(simulate_world, {"commits from outside",
                                             "commits of members",
                                             "commits that bypass dogear",
                                             "fenced commits",
                                             "fetches",
                                             "committed transactions",
                                             "aborted transactions",
                                             "assignments",
                                             "assignments by heartbeat",
                                             "leaves",
                                             "resets",
                                             "seeks",
                                             "adoptions by an operator",
                                             "live adoptions",
                                             "releases",
                                             "ended conflicts",
                                             "mirrored writes",
                                             "mirrored offset deletes",
                                             "mirrored group deletes",
                                             "late requests",
                                             "brokers that lag behind",
                                             "failed log writes",
                                             "compactions",
                                             "compactions of the topic",
                                             "pieces of snapshots",
                                             "slow loads",
                                             "instances cut off",
                                             "crashes",
                                             "terminations",
                                             "freezes",
                                             "broker outages"});
  MESSAGE(events["requests"], " requests in ",
          std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count(), " s");
}

TEST_CASE("consumers that come back from the cluster replay nothing, and only a stray reset needs an operator") {
  check_seeds(simulate_incident,
              {"outages", "outages longer than the retention", "bypasses", "restores", "returns all at once",
               "groups handed back", "returns of assigners one by one", "moves of assigners", "ended conflicts",
               "late writes", "unreachable coordinators"},
              100);
}

TEST_CASE("a failover takes at most 2 s after a kill, 4 s after a freeze or a cut, and goes unnoticed after SIGTERM") {
  check_seeds(simulate_failovers, {"failovers"}, 6);
}

TEST_CASE("a seed repeats exactly") {
  for (uint32_t seed = 1; seed <= 4; ++seed) {
    Run first(seed, Sabotage::none);
    Run second(seed, Sabotage::none);
    CHECK(simulate(simulate_world, first) == simulate(simulate_world, second));
    CHECK(first.events == second.events);
    CHECK(first.below(1'000'000'000) == second.below(1'000'000'000));  // so they have made as many random choices
  }
}

TEST_CASE("the simulation notices broken promises") {
  SUBCASE("a log that calls a change durable before its sync") {
    expect_failure(simulate_world, Sabotage::reveal_early, "a fetch was stale");
  }
  SUBCASE("a lease that outlasts a freeze") {
    expect_failure(simulate_world, Sabotage::stop_frozen_clocks, "a fetch was stale");
  }
  SUBCASE("a cluster that drops the mirror's writes") {
    expect_failure(simulate_world, Sabotage::lose_mirror_writes, "is lost");
  }
  SUBCASE("a conflict that nobody caused") {
    expect_failure(simulate_world, Sabotage::hide_bypass, "a false conflict");
  }
  SUBCASE("a stale commit in a current generation's name") {
    expect_failure(simulate_world, Sabotage::ignore_fencing, "a fenced member committed");
  }
  SUBCASE("a broker that never finishes loading") {
    expect_failure(simulate_world, Sabotage::keep_loading, "long after the last fault");
  }
  SUBCASE("a cluster that hides what was committed there") {
    expect_failure(simulate_incident, Sabotage::hide_progress, "a fetch was stale");
  }
  SUBCASE("members that keep their partitions") {
    expect_failure(simulate_world, Sabotage::keep_partitions, "is owned twice");
  }
}

}  // namespace
}  // namespace dogear::simulation
