#include "proxy/groups/control/injected_events.h"

#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/groups/membership/member_requests.h"

namespace dogear::groups {

void force_rebalance(StepContext& step, Group& group) {
  constexpr std::string_view reason = "a test asked for it";
  if (ClassicGroup* classic = group.classic()) return classic->ask_to_rejoin(step, reason);
  group.consumers()->revoke_all();
  group.consumers()->advance_epoch(step, reason);
}

std::expected<MemberAssignment, std::string> find_member(const Group& group, const std::string& name) {
  std::vector<MemberAssignment> found;
  std::vector<std::string> all;
  for (MemberAssignment& assignment : group.membership->assignments()) {
    if (assignment.member.id.text == name || assignment.instance == InstanceId{name}) return assignment;
    all.push_back(protocol::quoted(assignment.member.id.text));
    if (assignment.member.client_id == name) found.push_back(std::move(assignment));
  }
  if (found.size() == 1) return found.front();
  if (all.empty()) return std::unexpected("it has no members");
  return std::unexpected(fmt::format("{} members go by {}; its members are {:.2000}", found.size(),
                                     protocol::quoted(name), fmt::to_string(fmt::join(all, ", "))));
}

Error fencing_error(const Group& group, const MemberAssignment& member) {
  if (member.instance) return Error::fenced_instance_id;
  const bool classic = group.classic() != nullptr || group.consumers()->find(member.member.id)->classic();
  return classic ? Error::illegal_generation : Error::fenced_member_epoch;
}

void evict(StepContext& step, Group& group, const MemberId& member, std::string_view how) {
  expel(step, group, {group.id, {{member}}}, how);
}

void suspend_timers(StepContext& step, Group& group, std::chrono::milliseconds time) {
  group.outage.timers_suspended_until = std::max(group.outage.timers_suspended_until, step.now + time);
  group.note(step, fmt::format("its coordinator is unavailable for {} ms, as a test asked", time.count()));
}

void resume_timers(StepContext& step, Group& group) {
  if (group.outage.timers_suspended_until <= step.now) return;
  group.outage.timers_suspended_until = step.now;
  group.note(step, "its coordinator is available again");
}

}  // namespace dogear::groups
