// How a group comes from the cluster to dogear. It is the same whether a client's request or an operator starts it;
// they differ only in whose connection asks the cluster.
#pragma once

#include "base/task.h"
#include "proxy/coordinator/runtime/shard_access.h"

namespace dogear::coordinator {

// How long to wait for every member's next heartbeat. By default they come every three or five seconds.
constexpr std::chrono::seconds heartbeat_timeout{7};

// Asks one group's real coordinator. Each call throws a Refusal: `unavailable` if it has no clear answer, and another
// kind if the group must stay with the cluster.
class UpstreamReader {
 public:
  virtual ~UpstreamReader() = default;

  virtual Task<groups::UpstreamGroup> describe() = 0;  // without its offsets
  virtual Task<Offsets> read_stable_offsets() = 0;
  virtual Task<std::vector<std::optional<Uuid>>> topic_ids(const std::vector<std::string>& names) = 0;  // null if gone

  // librdkafka can do neither of these, so a reader that uses it describes no members.
  virtual Task<> remove_members(const groups::UpstreamGroup& /*group*/) { return {}; }
  // See ../requests/upstream_expiry.h. True if the reset is permanent.
  virtual Task<bool> reset_expiry() { co_return false; }
};

// Gives what `groups::adopt` takes, having readied the cluster for that. The caller has begun the adoption, so no
// request for the group goes upstream meanwhile, and must end it.
Task<groups::UpstreamGroup> prepare_adoption(const ShardAccess& access, UpstreamReader& reader, const GroupId& id);

}  // namespace dogear::coordinator
