// The faults of a run. Each is tied to a request of the service's, and not to a time.
#pragma once

#include "proxy/verify/run.h"

namespace dogear::verify {

struct Step {
  enum class Needs { nothing, effects, output_topic, members };

  std::string_view name;
  std::string_view fault;  // in words
  Needs needs;
  void (*play)(Run&);
  std::string_view cause_of_loss;
};

std::span<const Step> all_steps();

// In the order that the seed gives.
std::vector<const Step*> shuffled_steps(uint64_t seed);

// What most often breaks the promise in that step. `step` is null for the pass without a fault.
std::string likely_cause(Promise promise, const Step* step, const Run::Baseline& baseline);

}  // namespace dogear::verify
