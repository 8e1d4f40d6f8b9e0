#pragma once

#include <chrono>

#include <absl/container/flat_hash_map.h>

#include "protocol/messages/acls.h"
#include "protocol/messages/cluster.h"
#include "proxy/coordinator/requests/probes.h"
#include "proxy/coordinator/verdicts/verdict_share.h"

namespace dogear::coordinator {

// What the cluster's authorizer lets one connection do to groups. It asks with requests that change nothing, which
// also fail, as the client's own would, on a connection that has not logged in.
class GroupAcl {
 public:
  // `may_be_unguarded` says that the client is anonymous, and that the brokers' settings name no authorizer.
  GroupAcl(Probes& probes, VerdictShare& share, bool may_be_unguarded)
      : probes_(probes),
        share_(share),
        may_be_unguarded_(
            may_be_unguarded &&
            probes.upstream.apis().of(protocol::DescribeAclsRequest::key).has(protocol::DescribeAclsRequest::version)) {
  }

  // Gives none, group_authorization_failed, or `try_again` if there is no clear verdict.
  Task<Error> check(const GroupId& group, protocol::Operation operation);

  // Renews the shared verdicts on these groups. All its requests are sent before it returns.
  Task<> refresh(std::vector<GroupId> groups, Verdicts& verdicts);

  // Whether `check` would allow it without asking.
  bool remembers(const GroupId& group, protocol::Operation operation);

  // The verdict in the broker's answer to a request that needs `operation`.
  static Error verdict(Error answer, protocol::Operation operation, const GroupId& group);

 private:
  using Allowed = absl::flat_hash_map<GroupId, Instant>;

  Task<Error> ask(const GroupId& group, protocol::Operation operation);
  Task<> ask_about_authorizer();
  Allowed& allowed(protocol::Operation operation);
  void keep(const GroupId& group, protocol::Operation operation, Instant asked);

  Probes& probes_;
  VerdictShare& share_;
  bool may_be_unguarded_;
  // The broker has said that it has no authorizer. It cannot get one without a restart, which closes this connection.
  bool unguarded_ = false;
  Allowed may_read_;
  Allowed may_describe_;
  Allowed may_remove_;
};

}  // namespace dogear::coordinator
