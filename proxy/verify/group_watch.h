#pragma once

#include <functional>

#include "proxy/verify/instance.h"
#include "proxy/verify/oracles.h"

namespace dogear::verify {

// Follows the group's record and its description, and shows its commits to the oracles.
class GroupWatch {
 public:
  // Adds an event to the run's, and says how far that has got.
  using Tell = std::function<Moment(std::string text, std::optional<int32_t> partition)>;

  GroupWatch(const Instance& instance, std::string topic, Oracles& oracles, Tell tell)
      : instance_(instance), topic_(std::move(topic)), oracles_(oracles), tell_(std::move(tell)) {}

  void look();
  void describe();  // at once, which `look` does only now and then

  std::vector<std::string> members;
  bool is_stable = false;
  bool is_classic = true;
  bool commits_plainly = false;
  bool commits_in_transactions = false;
  std::set<std::string> other_topics;  // that it has committed
  std::set<std::string> fired;         // rules
  size_t commit_requests = 0;
  size_t upsets = 0;  // faults, rebalances and failed commits, after which a commit may be left to the next

 private:
  void see(const boost::json::object& entry);
  void see_commit(const boost::json::object& entry, const boost::json::value& row);

  const Instance& instance_;
  const std::string topic_;
  Oracles& oracles_;
  const Tell tell_;
  int64_t last_entry_ = 0;
  Oracles::Time description_due_;
  std::map<int32_t, int64_t> told_;  // the offsets of the last commits, since some clients repeat theirs
};

}  // namespace dogear::verify
