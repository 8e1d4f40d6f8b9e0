// What all parts of one simulated run share.
#pragma once

#include <chrono>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>

namespace dogear::simulation {

// A promise was broken. Not a std::runtime_error, which stands for a failing disk.
struct Violation : std::logic_error {
  using std::logic_error::logic_error;
};

inline void require(bool promise_kept, const char* otherwise) {
  if (!promise_kept) throw Violation(otherwise);
}

// Mistakes that a simulation can make on purpose, to show that its checks would notice them.
enum class Sabotage {
  none,
  reveal_early,
  drop_changes,
  lose_mirror_writes,
  stop_frozen_clocks,
  hide_bypass,
  ignore_fencing,
  keep_partitions,
  keep_loading,
  hide_progress,
  keep_positions,
  forget_policy,
};

class Run {
 public:
  Run(uint32_t seed, Sabotage mistake) : sabotage(mistake), random_(seed) {}

  // The standard's distributions differ between libraries, and a seed must mean the same everywhere.
  int below(size_t limit) { return static_cast<int>(random_() % limit); }
  bool one_in(size_t times) { return below(times) == 0; }
  bool fault(size_t one_time_in) { return faults && one_in(one_time_in); }
  auto& pick(auto& items) { return items[below(items.size())]; }

  template <class Duration>
  Duration up_to(Duration longest) {
    return Duration{below(longest.count() + 1)};
  }

  void count(std::string_view event) { ++events[event]; }
  // For code that runs inside the product's, which would catch a Violation. The first one counts.
  void fail(std::string why) {
    if (failure.empty()) failure = std::move(why);
  }

  const Sabotage sabotage;
  bool faults = true;
  std::map<std::string_view, int> events;
  std::string failure;

 private:
  std::mt19937 random_;
};

}  // namespace dogear::simulation
