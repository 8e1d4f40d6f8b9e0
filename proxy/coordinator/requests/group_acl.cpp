#include "proxy/coordinator/requests/group_acl.h"

#include "base/limits.h"
#include "protocol/messages/group_admin.h"
#include "protocol/messages/membership.h"
#include "protocol/messages/offsets.h"

namespace dogear::coordinator {

using namespace protocol;

bool GroupAcl::remembers(const GroupId& group, Operation operation) {
  if (unguarded_ && operation == Operation::read) return true;
  const Instant now = probes_.environment.now();
  const Allowed& cache = allowed(operation);
  if (const auto found = cache.find(group); found != cache.end() && now < found->second) return true;
  Verdicts* shared = share_.verdicts(now);
  const std::optional<Instant> asked = shared != nullptr ? shared->find(group, operation, now) : std::nullopt;
  if (!asked || now >= share_.expiry_of(*asked)) return false;
  keep(group, operation, *asked);
  return true;
}

Task<Error> GroupAcl::check(const GroupId& group, Operation operation) {
  if (remembers(group, operation)) co_return Error::none;
  const Instant asked = probes_.environment.now();
  const Error error = verdict(co_await ask(group, operation), operation, group);
  if (error != Error::none) co_return error;
  keep(group, operation, asked);
  share_.note_allowed();
  if (Verdicts* shared = share_.verdicts(asked)) shared->allow(group, operation, asked);
  // A tool that visits many groups once each gains nothing from the cache, so ask whether there is an authorizer at
  // all.
  constexpr size_t many_groups = 100;
  if (may_read_.size() >= many_groups && may_be_unguarded_) co_await ask_about_authorizer();
  co_return error;
}

Task<> GroupAcl::ask_about_authorizer() {
  may_be_unguarded_ = false;
  unguarded_ = (co_await probes_.call(DescribeAclsRequest{})).error == Error::security_disabled;
}

void GroupAcl::keep(const GroupId& group, Operation operation, Instant asked) {
  Allowed& cache = allowed(operation);
  if (cache.size() >= probes_.own_verdicts()) cache.clear();
  cache[group] = share_.expiry_of(asked);
}

Task<> GroupAcl::refresh(std::vector<GroupId> groups, Verdicts& verdicts) {
  constexpr ptrdiff_t groups_at_once = 1000;
  const Instant asked = probes_.environment.now();
  if (may_be_unguarded_ && !groups.empty()) {
    co_await ask_about_authorizer();
    if (!unguarded_) co_return;  // too late to send anything else, so they are asked about as they are needed
  }
  if (unguarded_) {
    for (const GroupId& group : groups) verdicts.learn(group, Error::none, std::numeric_limits<int32_t>::max(), asked);
    co_return;
  }
  std::vector<Task<DescribeGroupsResponse>> calls;
  for (auto next = groups.begin(); next != groups.end();) {
    const auto first = std::exchange(next, next + std::min(groups_at_once, groups.end() - next));
    calls.push_back(probes_.call(DescribeGroupsRequest{{first, next}, true}, probe_version::describe_groups));
  }
  for (auto& call : calls) {
    for (const auto& one : (co_await call).groups) verdicts.learn(one.id, one.error, one.operations, asked);
  }
}

Task<Error> GroupAcl::ask(const GroupId& group, Operation operation) {
  if (operation == Operation::read) {
    co_return (co_await probes_.call(HeartbeatRequest{.group = group, .member = MemberId{"dogear-probe"}},
                                     probe_version::heartbeat))
        .error;
  }
  if (operation == Operation::remove)
    co_return (co_await probes_.call(OffsetDeleteRequest{.group = group}, probe_version::offset_delete)).error;
  const auto described =
      co_await probes_.call(DescribeGroupsRequest{.groups = {group}}, probe_version::describe_groups);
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
