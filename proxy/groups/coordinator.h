#pragma once

#include <set>
#include <string>
#include <vector>

#include <absl/container/node_hash_map.h>

#include "protocol/messages/group_admin.h"
#include "protocol/messages/offsets.h"
#include "proxy/groups/classic_group.h"
#include "proxy/groups/offset_table.h"
#include "proxy/groups/turn.h"

namespace dogear::groups {

// A topic whose offsets are asked for, as the cluster has it now.
struct TopicQuery {
  const std::string& name;
  const Uuid* id = nullptr;                          // null if there is no such topic
  const std::vector<int32_t>* partitions = nullptr;  // null asks for all that have an offset
};

struct FetchedOffsets {
  std::vector<protocol::OffsetFetchResponse::Partition> partitions;
  bool withheld = false;  // some offset was committed to another topic of that name, and counts as none
};

// The groups of one log partition, and Kafka's rules for them. Access checks and all that takes knowing the cluster's
// topics are the caller's.
class Coordinator {
 public:
  // Recovery: every stored record, then `start`. Throws protocol::Malformed.
  void replay(const storage::Record& record);
  void start(Turn& turn);

  // These two answer through the turn's replies, now or in a later turn.
  void join(Turn& turn, protocol::JoinGroupRequest request, const Joiner& joiner);
  void sync(Turn& turn, protocol::SyncGroupRequest request, RequestId id);

  protocol::HeartbeatResponse heartbeat(Turn& turn, const protocol::HeartbeatRequest& request);
  protocol::LeaveGroupResponse leave(Turn& turn, const protocol::LeaveGroupRequest& request);

  // Each topic of the request has both its name and its id. `response` has the request's shape: partitions that have an
  // error there already are left alone, and the others get their outcome.
  void commit(Turn& turn, const protocol::OffsetCommitRequest& request, protocol::Version version,
              protocol::OffsetCommitResponse& response);

  std::vector<std::string> topics_with_offsets(const GroupId& group) const;
  FetchedOffsets fetch(const GroupId& group, const TopicQuery& query) const;

  std::optional<protocol::DescribeGroupsResponse::Group> describe(const GroupId& group) const;
  void list(std::vector<protocol::ListGroupsResponse::Group>& rows) const;

  // `tick` must be called no later than `wake`.
  Instant wake() const { return timers_.empty() ? never : timers_.begin()->first; }
  void tick(Turn& turn);

 private:
  struct Group {
    ClassicGroup membership;
    OffsetTable offsets;
    Instant timer = never;  // its entry in timers_
  };

  Group* find(const GroupId& id);
  const Group* find(const GroupId& id) const;
  Group& find_or_create(const GroupId& id, Timestamp now);
  void replay_key_value(const storage::KeyValue& record);
  void set_timer(const GroupId& id, Group& group);
  void store_offsets(Turn& turn, Group& group, const protocol::OffsetCommitRequest& request, size_t topic_index,
                     std::vector<protocol::PartitionOutcome>& outcomes);

  absl::node_hash_map<GroupId, Group> groups_;
  std::set<std::pair<Instant, GroupId>> timers_;
  std::vector<storage::PartitionOffset> accepted_;  // scratch, to spare each commit an allocation
};

// Whether a row passes the filters of a ListGroups request.
bool passes_filters(const protocol::ListGroupsResponse::Group& row, const protocol::ListGroupsRequest& request);

}  // namespace dogear::groups
