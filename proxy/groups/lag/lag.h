// How far a group is behind, from its offsets and what has been seen of its topics.
//
//   - Transaction markers and aborted records are nothing to read. Those of an open transaction do count, since one
//     that hangs stops its readers. A gap of one or two offsets before a log that retention has emptied is taken for
//     markers, unless a record was seen there.
//   - An operator's change is no commit. A group without members is STOP after it, if it has anything to read.
//   - A partition without a commit is STOP once its member has had something to read for a while. A group with no
//     offsets at all is WARN instead, since it may keep them elsewhere.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "proxy/groups/common/steering_report.h"
#include "proxy/groups/lag/lag_status.h"
#include "proxy/groups/lag/partition_log.h"
#include "proxy/groups/offsets/retention.h"

namespace dogear::groups {

struct Group;
struct StepContext;

struct TopicLog {
  // What deletes its records, as far as that is known.
  struct Retention {
    std::optional<std::chrono::milliseconds> time;
    bool by_size = false;
    Instant due;  // to be read again
  };

  Uuid id;
  std::vector<PartitionLog> partitions;
  Retention retention;
};
using TopicLogs = std::map<std::string, TopicLog, std::less<>>;

// Null means unknown. For a group, `lag` is the sum over its partitions, and each other field is that of the worst one.
struct Backlog {
  std::optional<int64_t> lag;
  std::optional<std::chrono::milliseconds> age;             // of the oldest unread record
  std::optional<std::chrono::milliseconds> catch_up;        // also null if it is not catching up
  std::optional<std::chrono::milliseconds> retention_left;  // until the oldest unread record may be deleted
  LagStatus status = LagStatus::ok;
};

struct PartitionLag : Backlog {
  int32_t partition = 0;
  std::optional<int64_t> offset;  // null if a member has the partition, and has yet to commit
  std::optional<Timestamp> commit_time;
  std::optional<int64_t> start;
  std::optional<int64_t> end;
  std::optional<int64_t> first_unread;  // null if there is no record for the consumer to read
  Timestamp unmoved_since;
  bool paused = false;     // this partition alone; its status and age then do not count for the group
  bool is_edited = false;  // the offset is an operator's, not the consumer's commit
  // The end was read before the commit and lies before it, so `end` shows the offset instead.
  bool is_end_old = false;
  bool reads_from_beginning = false;  // if it has no offset
};

struct GroupLag : Backlog {
  struct Topic {
    std::string name;
    Uuid id;  // as it was committed to
    std::vector<PartitionLag> partitions;
  };

  struct Warning {
    std::string_view kind;
    std::string text;
  };

  GroupId id;
  bool local = false;
  std::string type;
  std::string state;
  std::optional<size_t> members;
  bool has_offsets = true;
  bool paused = false;
  size_t paused_partitions = 0;
  SteeringCounts steering;
  std::string conflict;
  std::optional<Timestamp> expires;  // its first offset
  std::vector<Warning> warnings;
  std::vector<Topic> topics;  // in order of name
};

// Fills in everything but the backlog. The group must exist.
GroupLag offsets_of(const StepContext& step, const Group& group, const Retention& retention);

// Needs a backlog that has been filled in. False for a paused partition, since nobody could read its records.
bool may_have_unread_records(const GroupLag& lag, const std::string& name, int32_t index);

// Works out one group's backlog. It remembers the last commits for as long as they affect the status.
class LagJudge {
 public:
  struct Times {
    Timestamp now;
    std::chrono::milliseconds interval;  // between two calls of `observe`
    Timestamp fresh_since;               // ends that were seen earlier count as unknown
  };

  // Where a partition's log ended when it was first seen with an owner and no commit. Later records count as unread.
  struct FirstLook {
    int64_t end = 0;
    Timestamp time;
  };

  // Each fills in the backlog. `observe` also takes note of new commits.
  void observe(GroupLag& group, const TopicLogs& logs, const Times& times);
  void judge(GroupLag& group, const TopicLogs& logs, const Times& times) const;

  // The group's lag, whenever it changed; coarser with age.
  const std::vector<std::pair<Timestamp, int64_t>>& series() const { return series_; }

 private:
  std::vector<SeenCommit> windows_of(const std::string& topic) const;
  void take_first_looks(const GroupLag& group, const TopicLogs& logs, const Times& times);

  std::map<std::string, std::string> windows_;  // packed; a partition that is idle has none
  std::map<TopicPartition, FirstLook> first_looks_;
  std::vector<std::pair<Timestamp, int64_t>> series_;
};

}  // namespace dogear::groups
