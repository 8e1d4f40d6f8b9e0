#include "proxy/coordinator/requests/group_acl.h"

#include "base/limits.h"
#include "protocol/messages/group_admin.h"
#include "protocol/messages/membership.h"
#include "protocol/messages/offsets.h"

namespace dogear::coordinator {

using namespace protocol;

bool GroupAcl::remembers(const GroupId& group, Operation operation) {
  const Allowed& cache = allowed(operation);
  const auto found = cache.find(group);
  return found != cache.end() && probes_.environment.now() < found->second;
}

Task<Error> GroupAcl::check(const GroupId& group, Operation operation) {
  if (remembers(group, operation)) co_return Error::none;
  Allowed& cache = allowed(operation);
  const auto now = probes_.environment.now();
  const Error error = verdict(co_await ask(group, operation), operation, group);
  if (cache.size() >= probes_.limits.cached_verdicts) cache.clear();
  if (error == Error::none) cache[group] = std::min(now + verdict_age, login_expiry_);
  co_return error;
}

Task<Error> GroupAcl::ask(const GroupId& group, Operation operation) {
  if (operation == Operation::read) {
    co_return (co_await probes_.call(HeartbeatRequest{.group = group, .member = MemberId{"dogear-probe"}}, 3)).error;
  }
  if (operation == Operation::remove) co_return (co_await probes_.call(OffsetDeleteRequest{.group = group}, 0)).error;
  const auto described = co_await probes_.call(DescribeGroupsRequest{.groups = {group}}, 5);
  co_return described.groups.size() == 1 ? described.groups.front().error : Error::unknown_server_error;
}

Error GroupAcl::verdict(Error answer, Operation operation, const GroupId& group) {
  if (answer == Error::group_authorization_failed) return answer;
  // A broker checks rights first, so these are answers that only an allowed client gets.
  const bool allowed = answer == Error::not_coordinator || (answer == Error::invalid_group_id && group.empty()) ||
                       answer == (operation == Operation::read ? Error::unknown_member_id : Error::none) ||
                       (answer == Error::group_id_not_found && operation == Operation::remove);
  return allowed ? Error::none : try_again;
}

GroupAcl::Allowed& GroupAcl::allowed(Operation operation) {
  return operation == Operation::read ? may_read_ : operation == Operation::describe ? may_describe_ : may_remove_;
}

}  // namespace dogear::coordinator
