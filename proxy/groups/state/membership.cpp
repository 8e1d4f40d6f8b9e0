#include "proxy/groups/state/membership.h"

namespace dogear::groups {
namespace {

// A leader can assign anything. This many topics and partitions of a group are read.
constexpr size_t max_assigned = 1'000'000;

std::vector<protocol::NamedPartitions> partitions_in(std::string_view protocol_type, const Bytes& assignment,
                                                     size_t& elements_left) {
  if (protocol_type != protocol::consumer_protocol_type || assignment.data.empty()) return {};
  protocol::Reader reader(assignment.data);
  reader.limit_elements(elements_left);
  try {
    auto topics = reader.read<protocol::AssignedPartitions>().topics;
    elements_left = reader.elements_left();
    std::erase_if(topics, [](const auto& one) { return one.name.size() > protocol::max_topic_name_size; });
    return topics;
  } catch (const protocol::Malformed&) {
    return {};
  }
}

MemberAssignment describe_member(std::string_view protocol_type, const ClassicMembers::Member& member,
                                 size_t& elements_left) {
  return {member.participant(), member.instance, partitions_in(protocol_type, member.assignment, elements_left)};
}

MemberAssignment describe_member(const ConsumerGroup& consumers, const ConsumerMember& member) {
  return {member.participant(), member.about.instance,
          consumers.subscriptions().by_name(partitions_of(member.assignment.assigned))};
}

}  // namespace

bool Membership::empty() const {
  return classic() != nullptr ? classic()->state() == ClassicGroup::State::empty : consumers()->members().empty();
}

std::string_view Membership::protocol_type() const {
  return classic() != nullptr ? classic()->protocol_type() : protocol::consumer_protocol_type;
}

bool Membership::is_subscribed_to(const std::string& topic) const {
  return classic() != nullptr ? classic()->is_subscribed_to(topic) : consumers()->subscriptions().includes(topic);
}

std::vector<MemberAssignment> Membership::assignments() const {
  std::vector<MemberAssignment> assignments;
  assignments.reserve(size());
  if (classic() != nullptr) {
    for (size_t elements_left = max_assigned; const auto& [id, member] : classic()->members())
      assignments.push_back(describe_member(protocol_type(), member, elements_left));
    return assignments;
  }
  for (const auto& [id, member] : consumers()->members()) assignments.push_back(describe_member(*consumers(), member));
  return assignments;
}

std::optional<MemberAssignment> Membership::assignment_of(const MemberId& id) const {
  if (!has(id)) return std::nullopt;
  size_t elements_left = max_assigned;
  return classic() != nullptr ? describe_member(protocol_type(), *classic()->members().find(id), elements_left)
                              : describe_member(*consumers(), *consumers()->find(id));
}

bool Membership::has(const MemberId& id) const {
  return classic() != nullptr ? classic()->members().find(id) != nullptr : consumers()->members().contains(id);
}

std::vector<storage::Participant> Membership::awaited() const {
  std::vector<storage::Participant> awaited;
  if (classic() != nullptr) {
    const bool joining = classic()->state() == ClassicGroup::State::preparing_rebalance;
    for (const auto& [id, member] : classic()->members()) {
      if (joining ? !member.has_joined() : member.owes_sync) awaited.push_back(member.participant());
    }
    return awaited;
  }
  for (const auto& [id, member] : consumers()->members()) {
    const bool waits_itself = member.assignment.state == CurrentAssignment::State::waiting;
    if (!consumers()->is_reconciled(member) && !waits_itself) awaited.push_back(member.participant());
  }
  return awaited;
}

std::optional<Timestamp> Membership::emptied() const {
  if (!empty() || protocol_type().empty()) return std::nullopt;
  return classic() != nullptr ? classic()->state_time() : consumers()->emptied();
}

void Membership::start_sessions(StepContext& step) {
  classic() != nullptr ? classic()->start_sessions(step) : consumers()->start_sessions(step);
}

void Membership::hold(StepContext& step, std::string_view reason) {
  if (classic() == nullptr) return consumers()->hold(true);
  classic()->hold_joins();
  classic()->ask_to_rejoin(step, reason);
}

bool Membership::has_let_go() const {
  return classic() != nullptr ? classic()->all_have_joined() : consumers()->owns_nothing();
}

void Membership::resume(StepContext& step) {
  classic() != nullptr ? classic()->resume_joins(step) : consumers()->hold(false);
}

void Membership::erase(StepContext& step) { classic() != nullptr ? classic()->erase(step) : consumers()->erase(step); }

}  // namespace dogear::groups
