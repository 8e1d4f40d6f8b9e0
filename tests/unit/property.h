#pragma once

#include <cstdlib>
#include <string>
#include <utility>

#include <rapidcheck.h>

namespace dogear::testing {

// Runs a RapidCheck property with a fixed seed, unless RC_PARAMS gives another. A failure prints its counterexample.
template <class Property>
bool holds(const std::string& description, Property&& property) {
  setenv("RC_PARAMS", "seed=1", /*overwrite=*/0);  // NOLINT(concurrency-mt-unsafe): tests start on one thread
  return rc::check(description, std::forward<Property>(property));
}

}  // namespace dogear::testing
