// Runs a simulation for many seeds.
#pragma once

#include <cstdlib>

#include <doctest/doctest.h>

#include "tests/simulation/run.h"

namespace dogear::simulation {

constexpr uint32_t usual_seeds = 20;

using Simulation = void (*)(Run&);

// What went wrong, if anything did.
inline std::string simulate(Simulation simulation, Run& run) {
  try {
    simulation(run);
  } catch (const std::exception& error) {
    run.fail(error.what());
  }
  return run.failure;
}

inline std::pair<uint32_t, uint32_t> seeds_to_run(uint32_t usual = usual_seeds) {
  const char* chosen = std::getenv("DOGEAR_SEEDS");  // NOLINT(concurrency-mt-unsafe): there is one thread
  if (chosen == nullptr) return {1, usual};
  const std::string text = chosen;
  const auto number = [](const std::string& digits) { return static_cast<uint32_t>(std::stoul(digits)); };
  return {number(text), number(text.substr(text.find('-') + 1))};
}

// Gives how often each event happened.
inline std::map<std::string_view, int64_t> check_seeds(Simulation simulation,
                                                       std::initializer_list<std::string_view> expected_events,
                                                       uint32_t usual = usual_seeds) {
  const auto [first, last] = seeds_to_run(usual);
  REQUIRE(first <= last);
  std::map<std::string_view, int64_t> events;
  for (uint32_t seed = first; seed <= last; ++seed) {
    INFO("DOGEAR_SEEDS=", seed);  // doctest prints it when an invariant aborts, too
    Run run(seed, Sabotage::none);
    const std::string failure = simulate(simulation, run);
    CHECK_MESSAGE(failure.empty(), failure);
    for (const auto& [event, count] : run.events) events[event] += count;
  }
  if (last - first + 1 < usual) return events;
  // A change to the odds must not leave a check with nothing to look at.
  for (const std::string_view event : expected_events)
    CHECK_MESSAGE(events[event] >= 10, std::string(event), ": ", events[event]);
  return events;
}

// Some seed must give that complaint.
inline void expect_failure(Simulation simulation, Sabotage sabotage, std::string_view complaint) {
  std::string failure;
  for (uint32_t seed = 1; seed <= 5 * usual_seeds && !failure.contains(complaint); ++seed) {
    Run run(seed, sabotage);
    failure = simulate(simulation, run);
  }
  CHECK_MESSAGE(failure.contains(complaint), failure);
}

}  // namespace dogear::simulation
