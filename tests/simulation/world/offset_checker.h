#pragma once

#include <deque>
#include <map>

#include "tests/simulation/world/scheduler.h"

namespace dogear::simulation {

// Checks that what clients see of offsets is linearizable: each change seems to happen at one moment between its
// request and its reply.
//
// Every commit has a value of its own, so a fetch names the commit that it saw. A history is then linearizable unless
// two commits must each have come before the other (Gibbons and Korach, "Testing shared memories"). Deletes all write
// -1, so a fetch of that passes if any delete can explain it.
class OffsetChecker {
 public:
  struct Key {
    GroupId group;
    TopicPartition partition;

    friend auto operator<=>(const Key&, const Key&) = default;
  };

  struct Change {
    Key key;
    int64_t value = -1;
    Instant latest_start;  // it was made, or was still in force, no earlier than this
    Instant done = never;  // it had taken effect by then, if it ever did
    bool certain = false;  // to have taken effect
    bool refused = false;
    bool bypasses = false;  // so it has no place in the order: dogear may take it in at any time, or never
    bool readable = true;   // not while its transaction is open
  };

  Change& begin_commit(const Key& key);
  Change& begin_delete(const Key& key);
  // A change that gets neither of these may take effect at any time, or never.
  void acknowledge(Change& change, Instant time);
  void refuse(Change& change);
  // A delete whose outcome is not known stops being an excuse once nothing can still be holding it.
  void give_up(Change& removal) const;

  // For a while this value may be fetched again, whatever has come after it.
  void may_return(const Key& key, int64_t value);

  void fetched(const Key& key, int64_t value, Instant began);

 private:
  std::deque<Change>& changes_of(const Key& key);
  void check_order(const Change& change);
  void fail(const Key& key, const std::string& why) const;

  Scheduler& scheduler_ = Scheduler::current();
  std::map<Key, std::deque<Change>> changes_;
  std::map<int64_t, Change*> commits_;
  std::map<Key, Change*> returning_absence_;
};

}  // namespace dogear::simulation
