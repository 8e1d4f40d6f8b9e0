#pragma once

#include "proxy/groups/ownership.h"
#include "proxy/relay/local/local.h"

namespace dogear::relay {

// Who is to answer a request that may change a group: dogear, the cluster, or nobody because of `error`. While an
// upstream Owner lives, the group is not adopted.
class Owner {
 public:
  Owner() = default;  // dogear, and the client has the right
  explicit Owner(Error refusal) : error(refusal) {}
  Owner(const shards::Errand& errand, GroupId relayed) : errand_(&errand), group_(std::move(relayed)) {}
  Owner(Owner&& other) noexcept
      : error(other.error), errand_(std::exchange(other.errand_, nullptr)), group_(std::move(other.group_)) {}
  ~Owner();

  bool is_upstream() const { return errand_ != nullptr; }

  const Error error = Error::none;

 private:
  const shards::Errand* errand_ = nullptr;
  GroupId group_;
};

// Adopts the group if it should, and waits if it is moving.
Task<Owner> find_owner(Local& local, const GroupId& id, groups::Intent intent, protocol::Operation operation);

}  // namespace dogear::relay
