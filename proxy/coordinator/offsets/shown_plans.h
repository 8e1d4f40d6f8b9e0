#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "proxy/coordinator/edits.h"

namespace dogear::coordinator {

// The plans that operators have been shown lately, so that one can be executed as it was. They are not stored.
// Thread-safe.
class ShownPlans {
 public:
  static constexpr std::chrono::minutes kept_time{30};

  // The plan must have its id. The oldest plans are dropped to make room. False if it is too large to keep.
  bool keep(const EditPlan& plan, Instant now);

  // Null if it is not known, or no longer.
  std::shared_ptr<const EditPlan> find(const GroupId& group, const std::string& id, Instant now);
  void forget(const std::string& id);

 private:
  struct Kept {
    std::shared_ptr<const EditPlan> plan;
    Instant until;
    size_t bytes = 0;
  };

  std::mutex mutex_;
  std::list<Kept> plans_;  // the oldest first
};

}  // namespace dogear::coordinator
