#pragma once

#include <list>
#include <mutex>
#include <set>
#include <span>

#include "base/environment.h"

namespace dogear::coordinator {

// Lets a group be in one pass of the mirror at a time, in order of arrival. Any thread may use it.
class PassQueue {
  using Passes = std::list<std::set<GroupId>>;

 public:
  enum class IfBusy { wait, leave_out };

  // Has the groups for as long as it lives. The constructor may block.
  class Place {
   public:
    Place(PassQueue& queue, Environment& environment, std::span<const GroupId> wanted, IfBusy if_busy);
    Place(Place&&) = delete;
    ~Place();

    const std::vector<GroupId>& groups() const { return groups_; }

   private:
    bool is_in_earlier_pass(const GroupId& id) const;

    PassQueue& queue_;
    Passes::iterator own_;
    std::vector<GroupId> groups_;
  };

 private:
  std::mutex mutex_;
  Passes passes_;
};

}  // namespace dogear::coordinator
