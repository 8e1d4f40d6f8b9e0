// The promises that commits and effects are held to. Nothing here does I/O, and whatever finds one broken throws
// Broken.
#pragma once

#include <deque>
#include <set>
#include <span>

#include "proxy/verify/verdict.h"

namespace dogear::verify {

// How many effects each input has, by its number. Those past its end have none.
using EffectCounts = std::vector<uint32_t>;

class Oracles {
 public:
  using Time = std::chrono::steady_clock::time_point;

  struct Commit {
    int32_t partition = 0;
    int64_t offset = 0;
    std::string member;
  };

  // A commit that has passed an input without an effect. That is a loss unless the effect is on its way to being read.
  struct Doubt {
    Place place;
    int64_t commit = 0;
    Time since;
    Moment moment;
  };

  // The group begins at the partitions' ends.
  explicit Oracles(const std::vector<int64_t>& ends);

  size_t partitions() const { return partitions_.size(); }
  size_t inputs() const { return places_.size(); }
  int64_t end_of(int32_t partition) const;
  void add_input(int32_t partition);  // at its end

  // Commits come in the order in which the coordinator saw them. One that was sent may not count, or not be answered.
  void see_sent(const Commit& commit);
  void see_unanswered(const Commit& commit);
  void see_stored(const Commit& commit, Time now, Moment moment);
  // The same for an offset that is only seen to be there.
  void see_offset(int32_t partition, int64_t offset, Time now, Moment moment);

  std::optional<Doubt> oldest_doubt(const EffectCounts& effects);
  static Broken loss(const Doubt& doubt);
  void check_duplicates(const EffectCounts& effects, uint32_t allowed) const;

  size_t inputs_with_effects(const EffectCounts& effects) const;
  size_t inputs_committed() const;
  std::optional<Place> first_without_effect(const EffectCounts& effects) const;
  std::optional<Place> first_uncommitted() const;
  bool is_one_short_everywhere() const;

 private:
  struct Claim {
    int64_t offset = 0;
    Time since;
    Moment moment;
  };

  struct Partition {
    int64_t start = 0;
    int64_t last_stored = 0;
    int64_t highest = 0;
    std::vector<size_t> inputs;
    size_t with_effects = 0;  // of the first inputs
    std::deque<Claim> claims;
    std::multiset<std::pair<std::string, int64_t>> unanswered;
  };

  Place place_at(int32_t partition, int64_t offset) const;
  bool is_known(int32_t partition) const {
    return partition >= 0 && static_cast<size_t>(partition) < partitions_.size();
  }

  std::vector<Partition> partitions_;
  std::vector<Place> places_;  // by the inputs' numbers
};

}  // namespace dogear::verify
