#include "tests/unit/replicated/simulation.h"

#include <doctest/doctest.h>

namespace dogear::testing {
namespace {

constexpr uint32_t histories = 300;

// The first violation that the sabotage leads to, besides those that the log itself notices.
std::string caught(Sabotage sabotage) {
  for (uint32_t seed = 0; seed < 10 * histories; ++seed) {
    const Outcome outcome = simulate(seed, sabotage);
    if (outcome.violation.empty() || outcome.violation == "a sound partition was refused") continue;
    MESSAGE("seed ", seed, ": ", outcome.violation);
    CHECK(simulate(seed).violation == "");
    return outcome.violation;
  }
  return "";
}

}  // namespace

TEST_CASE("competing owners lose no acknowledged change and serve no stale read") {
  const uint32_t first = doctest::getContextOptions()->rand_seed * histories;
  std::map<std::string, int> events;
  for (uint32_t seed = first; seed != first + histories; ++seed) {
    const Outcome outcome = simulate(seed);
    REQUIRE_MESSAGE(outcome.violation.empty(), "seed ", seed, ": ", outcome.violation);
    for (const auto& [event, count] : outcome.events) events[event] += count;
  }
  for (const std::string event : {"acknowledgement",
                                  "takeover",
                                  "resignation",
                                  "lease regained",
                                  "deposed owner that does not know",
                                  "unacknowledged change that counts",
                                  "stale write",
                                  "stale resignation",
                                  "stale snapshot",
                                  "write after a gap",
                                  "duplicate",
                                  "barrier after a barrier",
                                  "snapshot cut short",
                                  "change between pieces",
                                  "last piece",
                                  "acknowledgement after a stale write",
                                  "pieces cut short",
                                  "barrier of a follower",
                                  "deletion",
                                  "deletion by a former owner",
                                  "replay overtaken by deletion",
                                  "replay from before the last deletion",
                                  "a write failed, or its outcome is unknown",
                                  "another record came between two writes"}) {
    CHECK_MESSAGE(events[event] >= 5, event);
  }
}

TEST_CASE("the simulation fails without the epoch filter") { CHECK(caught(Sabotage::no_epoch_filter) != ""); }

TEST_CASE("the simulation fails without the check for gaps") { CHECK(caught(Sabotage::no_gap_check) != ""); }

TEST_CASE("the simulation fails if a write is acknowledged wherever it lands") {
  CHECK(caught(Sabotage::no_offset_check) != "");
}

TEST_CASE("the simulation finds a stale read if a new owner does not wait out the lease") {
  CHECK(caught(Sabotage::no_wait_for_lease) == "a read under a lease was stale");
}

}  // namespace dogear::testing
