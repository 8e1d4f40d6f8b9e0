// Checks the service's commits and effects against the promises in verdict.h. Nothing here does I/O. A check that
// fails throws Broken.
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
  struct SuspectedLoss {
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
  void add_input(int32_t partition);  // appended to that partition

  // Commits come in the order in which the coordinator saw them.
  void see_sent(const Commit& commit);        // refused, or in a transaction that is still open
  void see_unanswered(const Commit& commit);  // hit by a fault, so the client may repeat it later
  void see_stored(const Commit& commit, Time now, Moment moment);
  // For a stored offset whose commit was not seen.
  void see_offset(int32_t partition, int64_t offset, Time now, Moment moment);

  std::optional<SuspectedLoss> oldest_suspected_loss(const EffectCounts& effects);
  static Broken loss(const SuspectedLoss& suspected);
  void check_duplicates(const EffectCounts& effects, uint32_t allowed) const;

  size_t inputs_with_effects(const EffectCounts& effects) const;
  size_t inputs_committed() const;
  std::optional<Place> first_without_effect(const EffectCounts& effects) const;
  std::optional<Place> first_uncommitted() const;
  // The sign of a service that commits the last record's offset instead of the next.
  bool is_one_short_everywhere() const;

 private:
  // A stored commit, kept until every input below it has had its effect.
  struct UncheckedCommit {
    int64_t offset = 0;
    Time since;
    Moment moment;
  };

  struct Partition {
    int64_t start = 0;
    int64_t last_stored = 0;
    int64_t highest = 0;
    std::vector<size_t> inputs;
    size_t with_effects = 0;  // this many inputs from the start all have an effect
    std::deque<UncheckedCommit> unchecked;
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
