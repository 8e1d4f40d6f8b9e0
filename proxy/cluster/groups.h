// The cluster's own groups and offsets. Calls for several groups are in flight together, and give their
// results in the same order. None is retried, but for a change that was too large for the broker.
#pragma once

#include <optional>
#include <set>
#include <span>

#include "protocol/messages/offsets.h"
#include "proxy/cluster/topics.h"

namespace dogear::cluster {

using Offsets = std::vector<protocol::OffsetFetchResponse::Topic>;

struct GroupChange {
  const GroupId& group;
  const Offsets& offsets;
};

// A missing group has no offsets.
std::vector<Result<Offsets>> read_offsets(Client& client, std::span<const GroupId> groups);

// Of the partitions named. One on which a transaction is open has the error unstable_offset_commit.
std::vector<Result<Offsets>> read_stable_offsets(Client& client, const std::vector<GroupChange>& wanted);

// A large change goes in pieces, so a failure may leave part of it done. An error in one partition does not stop the
// other pieces; a missing coordinator does. The result is request_timed_out if a piece had no answer, and otherwise
// the first error, where unknown_topic_or_partition counts last.
//
// Offsets must not be negative.
std::vector<Result<void>> write_offsets(Client& client, const std::vector<GroupChange>& changes);

// What is missing counts as deleted.
std::vector<Result<void>> delete_offsets(Client& client, const std::vector<GroupChange>& changes);

// A group that is too large to go at once loses its offsets in pieces first, unless it has members.
std::vector<Result<void>> delete_groups(Client& client, const std::vector<GroupChange>& changes);

struct ListedGroup {
  GroupId id;
  std::string state;  // "Unknown" for the states that only the newer protocols have, all of which mean members
  std::string type;   // "classic", "consumer", or "unknown"

  bool has_members() const { return state != "Empty" && state != "Dead"; }
};

// Only consumers' groups, and those that never had members. Fails if any broker does.
Result<std::vector<ListedGroup>> list_groups(Client& client);

// Only classic groups show their members.
struct DescribedGroup : ListedGroup {
  struct Member {
    MemberId id;
    std::string client_id;
    std::string client_host;
    Bytes assignment;
  };

  std::string protocol_type;
  std::string protocol;
  std::vector<Member> members;
};

// Groups of every kind. It costs the cluster more than `list_groups`, and also fails if any broker does.
Result<std::vector<DescribedGroup>> describe_all_groups(Client& client);
Result<std::optional<DescribedGroup>> describe_group(Client& client, const GroupId& group);

}  // namespace dogear::cluster
