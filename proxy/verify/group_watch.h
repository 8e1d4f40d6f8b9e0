#pragma once

#include <functional>

#include "proxy/verify/instance.h"
#include "proxy/verify/oracles.h"

namespace dogear::verify {

// Polls the instance for the group's recorded requests and its state, and passes its commits to the oracles.
class GroupWatch {
 public:
  // Adds an event to the run, unless the text is empty. Returns how far the run has got.
  using AddEvent = std::function<Moment(std::string text, std::optional<int32_t> partition)>;

  GroupWatch(const Instance& instance, std::string topic, Oracles& oracles, AddEvent add_event)
      : instance_(instance), topic_(std::move(topic)), oracles_(oracles), add_event_(std::move(add_event)) {}

  void poll();
  void describe();  // refreshes the members and the state, which `poll` does only now and then

  std::vector<std::string> members;
  bool is_stable = false;
  bool is_classic = true;
  bool commits_plainly = false;  // with OffsetCommit
  bool commits_in_transactions = false;
  std::set<std::string> other_topics;  // besides the input topic, that it has committed
  std::set<std::string> fired;         // the ids of the fault rules that have fired
  size_t commit_requests = 0;
  size_t disruptions = 0;  // faults, rebalances and failed commits, after which a commit may be left to the next

 private:
  void see(const boost::json::object& entry);
  void see_commit(const boost::json::object& entry, const boost::json::value& row);

  const Instance& instance_;
  const std::string topic_;
  Oracles& oracles_;
  const AddEvent add_event_;
  int64_t last_entry_ = 0;
  Oracles::Time description_due_;
  std::map<int32_t, int64_t> last_commits_;  // the offsets of the last commits, since some clients repeat theirs
};

}  // namespace dogear::verify
