#include "proxy/groups/membership/pause_and_fence.h"

#include <algorithm>

#include "proxy/groups/common/sizes.h"
#include "proxy/groups/membership/member_requests.h"
#include "proxy/groups/steering/members.h"
#include "proxy/groups/steering/upkeep.h"

namespace dogear::groups {

using namespace protocol;
using namespace std::chrono_literals;

namespace {

// The longest session that brokers allow by default.
constexpr auto fence_time = 30min;

// For a member that has forgotten its id, and has yet to rejoin.
constexpr auto rejoin_time = 45s;

void fence(StepContext& step, Group& group, std::vector<storage::Participant> members) {
  storage::ControlRecord control = group.control;
  std::ranges::move(members, std::back_inserter(control.fenced));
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

}  // namespace

void set_paused(StepContext& step, Group& group, bool paused) {
  storage::ControlRecord control = group.control;
  control.paused = paused;
  control.resuming = !paused && !group.membership->empty() && group.classic() != nullptr;
  group.write_control(step, control);
  add_order_to_history(step, group, paused ? History::Kind::pause : History::Kind::resume, "the whole group");
  const char* reason = paused ? "an operator paused the group" : "an operator resumed the group";
  if (group.consumers() != nullptr) group.consumers()->hold(group.withholds_partitions());
  if (!group.has_members()) return note_change(step, group, reason);
  if (ClassicGroup* classic = group.classic()) return classic->ask_to_rejoin(step, reason);
  step.effects.events.push_back({group.id, reason, GroupEvent::Role::cause});
}

void resume_control(StepContext& step, Group& group) {
  if (!group.control.paused && !group.control.resuming) return;
  if (group.classic() != nullptr)
    group.classic()->ask_to_rejoin(step, "a pause or a drain may have been cut short by a restart");
  if (group.consumers() != nullptr) group.consumers()->hold(group.withholds_partitions());
}

void after_assignment(StepContext& step, Group& group) {
  if (group.classic()->state() != ClassicGroup::State::stable) return;
  storage::ControlRecord control = group.control;
  control.resuming = group.holds_members();
  group.write_control(step, control);
}

void remove_and_fence_all(StepContext& step, Group& group, std::string_view reason) {
  if (!group.has_members()) return;
  std::vector<storage::Participant> members;
  LeaveGroupRequest everybody;
  for (MemberAssignment& assignment : group.membership->assignments()) {
    everybody.members.push_back({assignment.member.id});
    members.push_back(std::move(assignment.member));
  }
  step.effects.events.push_back({group.id, std::string(reason), GroupEvent::Role::cause});
  expel(step, group, everybody, reason);
  fence(step, group, std::move(members));
}

void fence_former_owners(StepContext& step, Group& group) {
  if (!group.steering || !group.membership || (group.classic() != nullptr && group.has_members())) return;
  std::vector<storage::Participant> members;
  for (const auto& [id, releasing] : group.steering->releasing()) {
    if (!group.membership->has(id)) members.push_back(releasing.member);
  }
  if (members.empty()) return;
  fence(step, group, std::move(members));
  tidy_steering(step, group);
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
