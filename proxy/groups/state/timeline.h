#pragma once

#include <map>
#include <memory>

#include "proxy/groups/state/membership.h"

namespace dogear::groups {

// A group's rebalances, pieced together from the events of its state machine. A rebalance lasts from the first sign of
// a change until the group is stable or empty. Changes that needed no rebalance are listed too.
class Timeline {
 public:
  using Rebalance = storage::RebalanceRecord;

  void apply(int64_t number, std::optional<std::string_view> value);

  // Takes the assignment as the one that the next rebalance starts from.
  void begin_with(const Membership& membership) { assignments_ = membership.assignments(); }

  void follow(const StepContext& step, const GroupEvent& event);
  void finish_if_settled(StepContext& step, const GroupId& group, const std::optional<Membership>& membership);

  // For an event whose role is `steering`. `now` is what its member has, and null if that has gone.
  void add_change(StepContext& step, const GroupEvent& event, std::optional<MemberAssignment> now, size_t members);

  // Keeps the newest, up to `most`.
  void trim(StepContext& step, const GroupId& group, Timestamp horizon, size_t most);

  std::vector<Rebalance> finished() const;
  const Rebalance* under_way() const { return open_.get(); }
  bool empty() const { return stored_.empty(); }
  size_t bytes() const;
  uint32_t rebalances() const { return rebalances_; }  // that have ended since the group was loaded

 private:
  struct Entry {
    Timestamp ended;
    std::string value;
  };

  void store(StepContext& step, const GroupId& group, const Rebalance& rebalance);

  std::map<int64_t, Entry> stored_;
  size_t id_bytes_ = 0;                        // of the group, which each entry's key repeats
  std::vector<MemberAssignment> assignments_;  // in order of member id
  std::unique_ptr<Rebalance> open_;
  uint32_t rebalances_ = 0;
  bool last_wait_was_brief_ = false;
};

}  // namespace dogear::groups
