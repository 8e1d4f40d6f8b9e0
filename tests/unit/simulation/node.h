// One dogear without threads: the real coordinators and the real log, on a simulated disk and a simulated clock.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <set>

#include "proxy/groups/partition/partition_groups.h"
#include "storage/local/store.h"
#include "tests/unit/simulation/run.h"
#include "tests/unit/storage/simulated_disk.h"

namespace dogear::simulation {

// Throws Violation if stored state changes without a record, if a recovery finds a state that was never live or is
// older than the last durable one, if a request gets two replies, or if a conflict is raised: nobody here bypasses
// dogear.
class Node {
 public:
  using Action = std::function<void()>;
  using Response = decltype(groups::Reply::response);

  explicit Node(Run& run);

  Instant now() const { return now_; }

  void step(const GroupId& id, const std::function<void(groups::StepContext&, groups::Group&)>& action);
  void look(const GroupId& id, const std::function<void(const groups::Group&)>& read);

  // `deliver` runs at the end of the step that answers the request.
  groups::RequestId expect_reply(std::function<void(const Response&)> deliver);
  size_t unanswered() const { return waiting_.size(); }

  // These run the action once all that the group's last step could see is durable. A crash drops it.
  void when_durable(const GroupId& id, Action action);
  void reveal(const GroupId& id, Action action);

  // Gives the groups in which something expired.
  std::set<GroupId> advance(std::chrono::milliseconds time);

  void write(size_t max_changes = SIZE_MAX);
  void compact();

  // A kill or a power loss, perhaps in the middle of a write or a compaction, and then a start.
  void crash();

 private:
  static constexpr int32_t partitions = 3;

  using State = std::array<std::string, partitions>;

  struct Entry {
    int32_t partition = 0;
    std::string change;
  };

  groups::Effects step_of(int32_t partition,
                          const std::function<void(groups::StepContext&, groups::PartitionGroups&)>& action);
  void append(int32_t partition, std::string_view change);
  std::string stored_state(int32_t partition);
  std::string stored_membership(const groups::Group& group);
  void fail_disk_midway();
  void replay();
  void start();

  Run& run_;
  groups::Settings settings_;
  Instant now_{std::chrono::hours{1}};
  Timestamp wall_clock_{std::chrono::days{20'000}};

  std::unique_ptr<storage::testing::SimulatedDisk> disk_;
  std::optional<storage::Store> store_;
  std::deque<Entry> unsynced_;
  uint64_t durable_ = 0;
  std::deque<State> states_{State{}};       // the durable one, then one for each of `unsynced_`
  std::map<GroupId, std::string> settled_;  // each membership when it was last stable or empty

  std::array<groups::PartitionGroups, partitions> coordinators_;
  std::array<uint64_t, partitions> last_change_{};
  std::multimap<uint64_t, Action> held_;
  std::map<groups::RequestId, std::function<void(const Response&)>> waiting_;
  uint64_t last_request_ = 0;
};

}  // namespace dogear::simulation
