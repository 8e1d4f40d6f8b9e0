// What the coordinator's queries give. Each is a copy, so it can be formatted without a partition's lock.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/groups/common/difference.h"
#include "proxy/groups/common/member_assignment.h"
#include "proxy/groups/lag/lag.h"
#include "proxy/groups/policy/policies.h"
#include "proxy/groups/state/history.h"

namespace dogear::coordinator {

struct GroupSummary {
  GroupId id;
  bool local = false;
  std::string state;
  std::string type;
  std::optional<size_t> member_count;  // null if the cluster does not say
  bool pinned = false;
  bool paused = false;
  bool partly_paused = false;
  bool has_drains = false;
  bool ready_to_adopt = false;  // it is the cluster's, and all its members come through dogear
  std::string conflict;
  std::string mirror_error;
};

struct GroupList {
  std::vector<GroupSummary> groups;           // in order of id
  std::optional<std::string> upstream_error;  // why the cluster's own are missing
};

struct TopicOffsets {
  struct Partition {
    int32_t index = 0;
    int32_t leader_epoch = -1;
    int64_t offset = -1;
    std::string metadata;
    Timestamp commit_time;  // these two are known only of a local group
    bool pending = false;   // a transaction is open on it
  };

  std::string name;
  std::vector<Partition> partitions;
};

struct GroupOffsets {
  GroupId id;
  std::vector<TopicOffsets> topics;
};

struct GroupDescription : GroupSummary {
  struct Member : storage::Participant {
    bool through_dogear = false;
    std::optional<std::vector<protocol::NamedPartitions>> assignment;  // null unless it is a consumer's, and readable
  };

  std::string protocol_type;
  std::string protocol;
  std::vector<Member> members;
  std::vector<TopicOffsets> topics;
  std::optional<std::vector<groups::Difference>> differences;  // in a conflict, if the cluster answers

  // Of a local group. Each policy has one setting, and the pattern from which the group has it.
  groups::SteeringReport steering;
  std::vector<groups::Policy> policies;
};

struct LagReport {
  groups::GroupLag lag;
  std::vector<std::pair<Timestamp, int64_t>> series;
  std::vector<groups::MemberAssignment> assignments;
};

struct Rebalances {
  std::vector<storage::RebalanceRecord> finished;
  std::optional<storage::RebalanceRecord> under_way;  // as if it ended now, and with whom it waits for
};

struct OffsetHistory {
  std::optional<Timestamp> since;
  std::optional<int64_t> undoable;
  groups::History::Entries entries;
};

struct MirrorStatus {
  bool enabled = false;
  size_t groups_behind = 0;
  size_t groups_failing = 0;
  std::string failure;  // one of the current ones
  std::optional<Timestamp> last_success;
};

// Of the partitions of the log that a job covers.
struct Status {
  enum class Adoptions { on, observe_only, stopped, full };

  Adoptions adoptions = Adoptions::on;
  size_t partitions = 0;
  size_t local_groups = 0;
  size_t conflicts = 0;
  uint64_t conflicts_raised = 0;
  size_t history_bytes = 0;
  bool retention_known = true;  // whether the brokers' offsets.retention.minutes could be read
  // How long expiry has been waiting for the policies of all log partitions to be compared.
  Instant::duration expiry_delay{};
  MirrorStatus mirror;
};

struct PolicySettings {
  groups::Policies policies;
  std::optional<std::chrono::milliseconds> default_retention;  // null while the brokers' retention is unknown
};

// Partitions of the log that have the same policies.
struct PolicySet {
  groups::Policies policies;
  LogPartitions partitions;
};

// Whether something that a test waits for has happened.
struct Progress {
  bool reached = false;
  std::string state;                   // in words
  std::chrono::milliseconds pause{5};  // before it is worth asking again
};

}  // namespace dogear::coordinator
