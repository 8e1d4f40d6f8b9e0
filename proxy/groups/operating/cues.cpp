#include "proxy/groups/operating/cues.h"

#include <fmt/format.h>

#include "protocol/text.h"
#include "proxy/groups/member_requests.h"

namespace dogear::groups {

void force_rebalance(Turn& turn, Group& group) {
  constexpr std::string_view reason = "a test asked for it";
  if (ClassicGroup* classic = group.classic()) return classic->ask_to_rejoin(turn, reason);
  group.consumers()->take_back_all();
  group.consumers()->advance_epoch(turn, reason);
}

std::expected<Holder, std::string> find_member(const Group& group, const std::string& name) {
  std::vector<Holder> found;
  std::vector<std::string> all;
  for (Holder& holder : group.membership->holders()) {
    if (holder.member.id.text == name || holder.instance == InstanceId{name}) return holder;
    all.push_back(protocol::quoted(holder.member.id.text));
    if (holder.member.client_id == name) found.push_back(std::move(holder));
  }
  if (found.size() == 1) return found.front();
  if (all.empty()) return std::unexpected("it has no members");
  return std::unexpected(fmt::format("{} members go by {}; its members are {:.2000}", found.size(),
                                     protocol::quoted(name), fmt::to_string(fmt::join(all, ", "))));
}

Error fencing_error(const Group& group, const Holder& member) {
  if (member.instance) return Error::fenced_instance_id;
  const bool classic = group.classic() != nullptr || group.consumers()->find(member.member.id)->classic();
  return classic ? Error::illegal_generation : Error::fenced_member_epoch;
}

void evict(Turn& turn, Group& group, const MemberId& member, std::string_view how) {
  expel(turn, group, {group.id, {{member}}}, how);
}

void suspend_timers(Turn& turn, Group& group, std::chrono::milliseconds time) {
  group.timers_suspended_until = std::max(group.timers_suspended_until, turn.now + time);
  group.note(turn, fmt::format("its coordinator is unavailable for {} ms, as a test asked", time.count()));
}

void resume_timers(Turn& turn, Group& group) {
  if (group.timers_suspended_until <= turn.now) return;
  group.timers_suspended_until = turn.now;
  group.note(turn, "its coordinator is available again");
}

}  // namespace dogear::groups
