#pragma once

#include <map>
#include <memory>

#include "proxy/groups/state/membership.h"

namespace dogear::groups {

// A group's rebalances, pieced together from the events of its state machine. One lasts from the first sign of a change
// until the group is stable or empty.
class Timeline {
 public:
  using Rebalance = storage::RebalanceRecord;

  void apply(int64_t number, std::optional<std::string_view> value);

  // Takes the assignment as the one that the next rebalance starts from.
  void begin_with(const Membership& membership) { assignments_ = membership.assignments(); }

  void follow(const StepContext& step, const GroupEvent& note);
  void finish_if_settled(StepContext& step, const GroupId& group, const std::optional<Membership>& membership);

  // Keeps the newest, up to `most`.
  void trim(StepContext& step, const GroupId& group, Timestamp horizon, size_t most);

  std::vector<Rebalance> finished() const;
  const Rebalance* under_way() const { return open_.get(); }
  bool empty() const { return stored_.empty(); }
  size_t bytes() const;

 private:
  struct Entry {
    Timestamp ended;
    std::string value;
  };

  std::map<int64_t, Entry> stored_;
  size_t id_bytes_ = 0;  // of the group, which each entry's key repeats
  std::vector<MemberAssignment> assignments_;
  std::unique_ptr<Rebalance> open_;
  bool last_wait_was_brief_ = false;
};

}  // namespace dogear::groups
