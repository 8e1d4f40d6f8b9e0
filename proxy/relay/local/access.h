#pragma once

#include <chrono>

#include <absl/container/flat_hash_map.h>

#include "protocol/messages/cluster.h"
#include "proxy/relay/local/probes.h"

namespace dogear::relay {

// What the cluster's authorizer lets one connection do to groups. It asks with requests that change nothing, which
// also fail, as the client's own would, on a connection that has not logged in.
class Access {
 public:
  explicit Access(Probes& probes) : probes_(probes) {}

  // Gives none, group_authorization_failed, or `try_again` if there is no clear verdict.
  Task<Error> check(const GroupId& group, protocol::Operation operation);

  // No verdict is kept past the end of the login.
  void expire_by(std::chrono::steady_clock::time_point time) { login_expiry_ = time; }

  // Whether `check` would allow it without asking.
  bool remembers(const GroupId& group, protocol::Operation operation);

  // The verdict in the broker's answer to a request that needs `operation`.
  static Error verdict(Error answer, protocol::Operation operation, const GroupId& group);

 private:
  using Allowed = absl::flat_hash_map<GroupId, std::chrono::steady_clock::time_point>;

  Task<Error> ask(const GroupId& group, protocol::Operation operation);
  Allowed& allowed(protocol::Operation operation);

  Probes& probes_;
  std::chrono::steady_clock::time_point login_expiry_;
  Allowed may_read_;
  Allowed may_describe_;
  Allowed may_remove_;
};

}  // namespace dogear::relay
