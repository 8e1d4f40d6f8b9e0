#pragma once

#include "proxy/coordinator/requests/request_context.h"
#include "proxy/groups/ownership/comparison.h"
#include "proxy/groups/ownership/ownership.h"

namespace dogear::coordinator {

// Who is to answer a request that may change a group: dogear, the cluster, or nobody because of `error`. While an
// upstream Responder lives, the group is not adopted.
class Responder {
 public:
  Responder() = default;  // dogear, and the client has the right
  explicit Responder(Error refusal) : error(refusal) {}
  Responder(const ShardAccess& access, GroupId relayed) : access_(&access), group_(std::move(relayed)) {}
  Responder(Responder&& other) noexcept
      : error(other.error), access_(std::exchange(other.access_, nullptr)), group_(std::move(other.group_)) {}
  ~Responder();

  bool is_upstream() const { return access_ != nullptr; }

  const Error error = Error::none;

 private:
  const ShardAccess* access_ = nullptr;
  GroupId group_;
};

// Adopts the group or compares it with the cluster if it should, and waits if it is moving.
Task<Responder> find_responder(RequestContext& context, const GroupId& id, groups::Intent intent,
                               protocol::Operation operation, groups::Arrival arrival = {});

}  // namespace dogear::coordinator
