// Runs a World, which takes steps with faults and then settles, for many seeds.
#pragma once

#include <cstdlib>

#include <doctest/doctest.h>
#include <fmt/core.h>

#include "tests/unit/simulation/run.h"

namespace dogear::simulation {

constexpr int steps_with_faults = 1500;
constexpr uint32_t usual_seeds = 20;

// What went wrong, if anything did.
template <class World>
std::string simulate(Run& run) {
  int steps = 0;
  try {
    World world(run);
    for (; steps < steps_with_faults; ++steps) world.step();
    world.settle();
    return "";
  } catch (const std::exception& error) {
    return fmt::format("after {} steps: {}", steps, error.what());
  }
}

inline std::pair<uint32_t, uint32_t> seeds_to_run() {
  const char* chosen = std::getenv("DOGEAR_SEEDS");  // NOLINT(concurrency-mt-unsafe): there is one thread
  if (chosen == nullptr) return {1, usual_seeds};
  const std::string text = chosen;
  const auto number = [](const std::string& digits) { return static_cast<uint32_t>(std::stoul(digits)); };
  return {number(text), number(text.substr(text.find('-') + 1))};
}

template <class World>
void check_seeds(std::initializer_list<std::string_view> expected_events) {
  const auto [first, last] = seeds_to_run();
  REQUIRE(first <= last);
  std::map<std::string_view, int> events;
  for (uint32_t seed = first; seed <= last; ++seed) {
    INFO("DOGEAR_SEEDS=", seed);  // doctest prints it when an invariant aborts, too
    Run run(seed, Sabotage::none);
    const std::string failure = simulate<World>(run);
    CHECK_MESSAGE(failure.empty(), failure);
    for (const auto& [event, count] : run.events) events[event] += count;
  }
  if (last - first + 1 < usual_seeds) return;

  // A change to the odds must not leave a check with nothing to look at.
  for (const std::string_view event : expected_events) CHECK_MESSAGE(events[event] >= 10, std::string(event));
}

template <class World>
void expect_failure(Sabotage sabotage, std::string_view complaint) {
  std::string failure;
  for (uint32_t seed = 1; seed <= usual_seeds && failure.empty(); ++seed) {
    Run run(seed, sabotage);
    failure = simulate<World>(run);
  }
  CHECK_MESSAGE(failure.contains(complaint), failure);
}

}  // namespace dogear::simulation
