#include "proxy/groups/classic/classic_members.h"

#include <algorithm>

#include "protocol/text.h"
#include "proxy/groups/common/sizes.h"

namespace dogear::groups {
namespace {

// Kafka settles a tied vote by the order of a Java HashMap, and clients can see which protocol won.
uint32_t java_bucket(const std::string& name) {
  const auto hash = static_cast<uint32_t>(protocol::java_hash(name));
  return (hash ^ hash >> 16) % 16;
}

}  // namespace

Bytes ClassicMembers::Member::metadata(const std::string& protocol) const {
  const auto found = std::ranges::find(protocols_, protocol, &Protocols::value_type::name);
  return found == protocols_.end() ? Bytes{} : found->metadata;
}

size_t ClassicMembers::bytes_of_member(const MemberId& id, const std::optional<InstanceId>& instance,
                                       std::string_view client_id, const Protocols& protocols) {
  return id.text.size() + (instance ? instance->text.size() : 0) + client_id.size() + bytes_of(protocols);
}

ClassicMembers::Member* ClassicMembers::find(const MemberId& id) {
  const auto found = members_.find(id);
  return found == members_.end() ? nullptr : &found->second;
}

ClassicMembers::Member* ClassicMembers::find(const InstanceId& instance) {
  const auto found = by_instance_.find(instance);
  return found == by_instance_.end() ? nullptr : find(found->second);
}

Error ClassicMembers::validate(const MemberId& id, const std::optional<InstanceId>& instance) const {
  if (!instance) return members_.contains(id) ? Error::none : Error::unknown_member_id;
  const auto found = by_instance_.find(*instance);
  if (found == by_instance_.end()) return Error::unknown_member_id;
  return found->second == id ? Error::none : Error::fenced_instance_id;
}

ClassicMembers::Member& ClassicMembers::add(const MemberId& id, const std::optional<InstanceId>& instance) {
  Member& member = members_[id];
  member.id = id;
  member.instance = instance;
  if (instance) by_instance_[*instance] = id;
  return member;
}

void ClassicMembers::remove(Member& member) {
  invariant(!member.has_joined(), "a member's join is answered before it is removed");
  count(member.protocols_, -1);
  bytes_ -= member.bytes_;
  if (member.instance) by_instance_.erase(*member.instance);
  members_.erase(members_.find(member.id));
}

void ClassicMembers::rename(Member& member, const MemberId& id) {
  auto node = members_.extract(member.id);
  node.key() = node.mapped().id = id;
  if (node.mapped().instance) by_instance_[*node.mapped().instance] = id;
  members_.insert(std::move(node));
}

void ClassicMembers::set_protocols(Member& member, Protocols protocols) {
  count(member.protocols_, -1);
  member.protocols_ = std::move(protocols);
  count(member.protocols_, +1);
  bytes_ -= member.bytes_;
  member.bytes_ = bytes_of_member(member.id, member.instance, member.client_id, member.protocols_);
  bytes_ += member.bytes_;
}

std::optional<RequestId> ClassicMembers::exchange_join(Member& member, std::optional<RequestId> request) {
  joined_ = joined_ + request.has_value() - member.has_joined();
  return std::exchange(member.parked_join_, request);
}

bool ClassicMembers::share_one_of(const Protocols& protocols) const {
  return std::ranges::any_of(protocols, [&](const auto& protocol) { return all_support(protocol.name); });
}

void ClassicMembers::count(const Protocols& protocols, int change) {
  support_.count(protocols, change);
  if (!protocols.empty()) adjust(first_choices_, protocols.front().name, change);
}

size_t ClassicMembers::first_choices_of(const std::string& protocol) const {
  const auto found = first_choices_.find(protocol);
  return found == first_choices_.end() ? 0 : found->second;
}

std::string ClassicMembers::vote(const Member* absent) const {
  ProtocolSupport of_absent;
  if (absent != nullptr) of_absent.count(absent->protocols_, +1);
  const auto is_candidate = [&](const auto& one) {
    return support_.of(one.name) - of_absent.of(one.name) == members_.size() - (absent != nullptr ? 1 : 0);
  };
  std::map<std::string, int> votes;
  for (const auto& [id, member] : members_) {
    if (&member == absent) continue;
    const auto choice = std::ranges::find_if(member.protocols_, is_candidate);
    invariant(choice != member.protocols_.end(), "the members of a group share a protocol");
    ++votes[choice->name];
  }
  invariant(!votes.empty(), "a group that votes has members");
  const auto rank = [](const auto& tally) { return std::pair{-tally.second, java_bucket(tally.first)}; };
  return std::ranges::min_element(votes, {}, rank)->first;
}

Timeout ClassicMembers::longest_rebalance_timeout() const {
  Timeout longest{0};
  for (const auto& [id, member] : members_) longest = std::max(longest, member.rebalance_timeout);
  return longest;
}

}  // namespace dogear::groups
