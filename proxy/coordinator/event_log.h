#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/environment.h"

namespace dogear::coordinator {

// What has happened to each group, in order, for tests to make assertions about. It is in memory. Any thread may call.
class EventLog {
 public:
  static constexpr size_t max_of_a_group = 100'000;       // past it, the group's oldest entries go
  static constexpr size_t max_bytes = size_t{256} << 20;  // past it, the groups that have been quiet longest go

  struct Offset {
    std::string topic;
    int32_t partition = 0;
    int64_t offset = -1;
    Error error{};
  };

  struct Entry {
    std::string_view kind;  // commit, transaction, fault or event
    std::string_view api;
    std::string outcome;
    std::string client_id;
    MemberId member;
    std::optional<Generation> generation;
    std::vector<Offset> offsets;
    std::string text;
    std::vector<TopicPartition> partitions;  // of a request that names no group

    uint64_t number = 0;  // from 1, in each group
    Timestamp time;
  };

  struct Events {
    std::deque<Entry> entries;
    uint64_t last = 0;     // the number of the newest entry
    uint64_t dropped = 0;  // to stay within the limits
    bool is_known = false;
  };

  // How many tests share this instance. With one, every group belongs to that test.
  enum class Tests { several, one };
  explicit EventLog(const Environment& environment, Tests tests = Tests::several)
      : environment_(environment), tests_(tests) {}

  void add(const GroupId& group, Entry entry);
  // For a request that names no group. Adds the entry to the groups that have entries with its client id, or to all
  // with `Tests::one`. Only the 100 most recently active groups are considered.
  void add_for_client(const Entry& entry);
  Events read(const GroupId& group, uint64_t after) const;
  void clear(const GroupId& group);

 private:
  struct Kept : Events {
    uint64_t touched = 0;      // its key in `by_touch_`
    std::set<size_t> clients;  // the hashes of their ids, which outlast `clear`
  };

  void forget(std::map<GroupId, Kept>::iterator events);

  const Environment& environment_;
  const Tests tests_;
  mutable std::mutex mutex_;
  std::map<GroupId, Kept> groups_;
  std::map<uint64_t, const GroupId*> by_touch_;  // the least recently active group first
  uint64_t touches_ = 0;
  size_t bytes_ = 0;
};

}  // namespace dogear::coordinator
