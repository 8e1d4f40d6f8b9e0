#include "proxy/coordinator/runtime/longest_waiting.h"

#include <random>

#include <doctest/doctest.h>

namespace dogear::coordinator {
namespace {

using namespace std::chrono_literals;

TEST_CASE("everything has its turn in the stated number of rounds, and the budget holds over time") {
  constexpr size_t budget = 100;
  for (unsigned seed = 1; seed <= 50; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::vector<size_t> costs(1 + random() % 60);
    for (size_t& cost : costs) cost = 1 + random() % (seed % 2 == 0 ? budget - 1 : 10);
    std::vector<Instant> turns(costs.size(), Instant{1h});
    for (Instant now{1h + 1s}; now < Instant{1h + 200s}; now += 1s) {
      LongestWaiting<size_t> due(budget, now, 1s);
      for (size_t i = 0; i < costs.size(); ++i) due.offer(i, turns[i], costs[i]);
      size_t spent = 0;
      for (const size_t i : due.take()) {
        REQUIRE(spent < budget);
        spent += costs[i];
        turns[i] = now;
      }
      REQUIRE(now - std::ranges::min(turns) < due.rounds_for_all() * 1s);
    }
  }
}

TEST_CASE("what costs several budgets sits out as many rounds, but for its first turn") {
  const auto is_taken = [](Instant last) {
    LongestWaiting<int> due(100, Instant{1h}, 1s);
    due.offer(1, last, 550);
    return !due.take().empty();
  };
  CHECK(is_taken({}));
  CHECK(!is_taken(Instant{1h - 4s}));
  CHECK(is_taken(Instant{1h - 5s}));
}

}  // namespace
}  // namespace dogear::coordinator
