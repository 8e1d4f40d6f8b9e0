#include "proxy/groups/membership/pause_and_fence.h"

#include <algorithm>

#include "protocol/messages/consumer_protocol.h"
#include "proxy/groups/common/sizes.h"
#include "proxy/groups/membership/member_requests.h"

namespace dogear::groups {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

// The longest session that brokers allow by default.
constexpr auto fence_time = 30min;

// For a member that has forgotten its id, and has yet to rejoin.
constexpr auto rejoin_time = 45s;

}  // namespace

const char* obstacle_to_pause(const Group& group) {
  const ClassicGroup* classic = group.classic();
  if (classic == nullptr || classic->takes_empty_assignments()) return nullptr;
  if (classic->protocol_type().empty())
    return "it has never had members; consumers that assign partitions themselves cannot be paused";
  return "its members are not plain consumers, and would not survive an empty assignment";
}

void set_paused(StepContext& step, Group& group, bool paused) {
  storage::ControlRecord control = group.control;
  control.paused = paused;
  control.resuming = !paused && !group.membership->empty() && group.classic() != nullptr;
  group.write_control(step, control);
  const char* reason = paused ? "an operator paused the group" : "an operator resumed the group";
  if (ClassicGroup* classic = group.classic()) return classic->ask_to_rejoin(step, reason);
  group.consumers()->hold(group.withholds_partitions());
  step.effects.events.push_back(
      {group.id, reason, group.membership->empty() ? GroupEvent::Role::remark : GroupEvent::Role::cause});
}

void resume_control(StepContext& step, Group& group) {
  if (!group.control.paused && !group.control.resuming) return;
  if (group.classic() != nullptr) group.classic()->ask_to_rejoin(step, "a pause may have been cut short by a restart");
  if (group.consumers() != nullptr) group.consumers()->hold(group.withholds_partitions());
}

// Holding the members' joins would not do: cooperative consumers go on reading while they wait.
void withhold_partitions(const Group& group, SyncGroupRequest& request) {
  if (!group.withholds_partitions() || !group.classic()->takes_empty_assignments()) return;
  for (auto& one : request.assignments) one.assignment.data = encode(ConsumerAssignment{}, {});
}

void after_assignment(StepContext& step, Group& group) {
  if (group.classic()->state() != ClassicGroup::State::stable) return;
  storage::ControlRecord control = group.control;
  control.resuming = group.holds_members();
  group.write_control(step, control);
}

void remove_and_fence_all(StepContext& step, Group& group, std::string_view reason) {
  if (!group.membership || group.membership->empty()) return;
  storage::ControlRecord control = group.control;
  LeaveGroupRequest everybody;
  for (MemberAssignment& assignment : group.membership->assignments()) {
    everybody.members.push_back({assignment.member.id});
    control.fenced.push_back(std::move(assignment.member));
  }
  step.effects.events.push_back({group.id, std::string(reason), GroupEvent::Role::cause});
  expel(step, group, everybody, reason);
  // Each live reset adds its members, and the newest matter.
  size_t kept = 0;
  for (size_t bytes = 0; kept < std::min(control.fenced.size(), step.settings.max_members); ++kept) {
    const storage::Participant& one = control.fenced[control.fenced.size() - 1 - kept];
    bytes += one.id.text.size() + one.client_id.size();
    if (bytes > max_consumer_group_bytes) break;
  }
  control.fenced.erase(control.fenced.begin(), control.fenced.end() - static_cast<ptrdiff_t>(kept));
  control.fenced_at = step.wall_clock;
  control.fenced_epoch = group.membership->epoch();
  group.write_control(step, control);
}

bool is_fenced(const StepContext& step, const Group& group, const MemberId& member) {
  const storage::ControlRecord& control = group.control;
  if (control.fenced.empty()) return false;
  if (!member.empty())
    return std::ranges::find(control.fenced, member, &storage::Participant::id) != control.fenced.end();
  const bool nobody_is_back =
      group.membership && group.membership->empty() && group.membership->epoch() == control.fenced_epoch;
  const std::string client_id = valid_utf8(step.caller.client_id);
  return nobody_is_back && step.wall_clock < control.fenced_at + rejoin_time &&
         std::ranges::any_of(
             control.fenced,
             [&](const auto& one) { return one.client_id == client_id && one.host == step.caller.host; });
}

void forget_fenced(StepContext& step, Group& group) {
  if (group.control.fenced.empty() || step.wall_clock < group.control.fenced_at + fence_time) return;
  storage::ControlRecord control = group.control;
  control.fenced.clear();
  control.fenced_at = {};
  control.fenced_epoch = 0;
  group.write_control(step, control);
}

}  // namespace dogear::groups
