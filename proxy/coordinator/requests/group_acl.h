#pragma once

#include <chrono>

#include <absl/container/flat_hash_map.h>

#include "protocol/messages/cluster.h"
#include "proxy/coordinator/requests/probes.h"

namespace dogear::coordinator {

// What the cluster's authorizer lets one connection do to groups. It asks with requests that change nothing, which
// also fail, as the client's own would, on a connection that has not logged in.
class GroupAcl {
 public:
  explicit GroupAcl(Probes& probes) : probes_(probes) {}

  // Gives none, group_authorization_failed, or `try_again` if there is no clear verdict.
  Task<Error> check(const GroupId& group, protocol::Operation operation);

  // No verdict is kept past the end of the login.
  void expire_by(Instant time) { login_expiry_ = time; }

  // Whether `check` would allow it without asking.
  bool remembers(const GroupId& group, protocol::Operation operation);

  // The verdict in the broker's answer to a request that needs `operation`.
  static Error verdict(Error answer, protocol::Operation operation, const GroupId& group);

 private:
  using Allowed = absl::flat_hash_map<GroupId, Instant>;

  Task<Error> ask(const GroupId& group, protocol::Operation operation);
  Allowed& allowed(protocol::Operation operation);

  Probes& probes_;
  Instant login_expiry_;
  Allowed may_read_;
  Allowed may_describe_;
  Allowed may_remove_;
};

}  // namespace dogear::coordinator
