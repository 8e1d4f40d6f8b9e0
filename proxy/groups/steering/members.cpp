#include "proxy/groups/steering/members.h"

#include <fnmatch.h>

#include "proxy/groups/common/embedded.h"
#include "proxy/groups/common/sizes.h"

namespace dogear::groups {

using namespace std::chrono_literals;

namespace {

constexpr auto hurried_time = 5s;

bool fits_pattern(const std::string& pattern, std::string_view text) {
  return pattern == text || fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

}  // namespace

std::string_view obstacle_to_steering(const Group& group) {
  constexpr size_t records_per_member = 4;
  const ClassicGroup* classic = group.classic();
  if (classic != nullptr && classic->protocol_type().empty())
    return "no member has joined it here, and consumers that assign partitions themselves cannot be held";
  if (classic != nullptr && !classic->takes_edited_assignments()) {
    return "its members are not plain consumers: their assignments carry data of their own, as in Kafka Streams, "
           "Faust and Connect, and they would not survive a change";
  }
  if (records_per_member * group.membership->size() * group.id.text.size() > max_repeated_id_bytes)
    return "its id is too long for a group of that size";
  return {};
}

const Bytes& subscription_in(const ClassicGroup& classic, const Protocols& protocols) {
  const auto found = std::ranges::find(protocols, classic.protocol(), &Protocols::value_type::name);
  return (found != protocols.end() ? *found : protocols.front()).metadata;
}

std::optional<PartitionSet> held_by(const Group& group, const MemberId& id) {
  if (!group.membership->has(id)) return PartitionSet{};
  if (const ConsumerGroup* consumers = group.consumers()) {
    const CurrentAssignment& assignment = consumers->find(id)->assignment;
    if (assignment.epoch < 0) return PartitionSet{};  // a static member between two processes
    const auto named = [&](const PartitionEpochs& some) {
      return PartitionSet(consumers->subscriptions().by_name(partitions_of(some)));
    };
    return named(assignment.assigned).with(named(assignment.revoking));
  }
  const ClassicGroup& classic = *group.classic();
  const ClassicGroup::Member& member = *classic.members().find(id);
  std::optional<PartitionSet> given = assigned_in(member.assignment);
  if (!given || !classic.takes_edited_assignments()) return std::nullopt;
  const Bytes& subscription = subscription_in(classic, member.protocols());
  if (!tells_what_is_owned(subscription)) return given;
  PartitionSet owned = owned_in(subscription);
  // From its join until the leader has assigned, it has only what it said it has.
  if (member.has_joined() || classic.state() == ClassicGroup::State::completing_rebalance) return owned;
  return owned.with(*given);
}

void note_held(StepContext& step, Group& group, const storage::Participant& member, const PartitionSet& held) {
  SteeringState& state = *group.steering;
  state.set_releasing(step, member, state.releasing(member.id).within(held));
}

bool matches(const Drain& drain, const storage::Participant& member, const std::optional<InstanceId>& instance) {
  switch (drain.by()) {
    case Drain::By::client_id:
      return fits_pattern(drain.value, member.client_id);
    case Drain::By::host:  // Kafka puts a slash in front
      return fits_pattern(drain.value, std::string_view(member.host).substr(member.host.starts_with('/') ? 1 : 0));
    case Drain::By::member:
      return drain.value == member.id.text || (instance && drain.value == instance->text);
  }
  return false;
}

const Drain* find_drain(const Group& group, const storage::Participant& member,
                        const std::optional<InstanceId>& instance) {
  if (!group.steering) return nullptr;
  const std::vector<Drain>& drains = group.steering->orders().drains;
  const auto found = std::ranges::find_if(drains, [&](const Drain& one) { return matches(one, member, instance); });
  return found != drains.end() ? &*found : nullptr;
}

bool is_out_of_time(const StepContext& step, Group& group, const MemberId& id) {
  if (!group.steering) return false;
  if (!group.steering->asked.contains(id) && !group.steering->is_hurried(id)) return false;
  SteeringState::Asked& asked = group.steering->asked[id];
  asked.since = std::min(asked.since, step.now);
  if (group.steering->is_hurried(id) && step.now >= asked.since + hurried_time) return true;
  // A rebalance and the consumer protocol have timers of their own.
  const ClassicGroup* classic = group.classic();
  return classic != nullptr && classic->state() == ClassicGroup::State::stable &&
         step.now > asked.since + classic->members().find(id)->rebalance_timeout;
}

void add_order_to_history(StepContext& step, Group& group, History::Kind kind, std::string what) {
  if (step.record_level < storage::steering_level) return;
  group.history.remark(step, group.id, group.offsets,
                       {.head = {std::to_underlying(kind)}, .by = step.caller.text(), .note = std::move(what)});
}

void note_change(StepContext& step, const Group& group, std::string text, std::optional<storage::Participant> member) {
  step.effects.events.push_back({group.id, std::move(text), GroupEvent::Role::steering, std::move(member)});
}

}  // namespace dogear::groups
