#include "proxy/groups/membership.h"

#include "protocol/messages/consumer_protocol.h"

namespace dogear::groups {

bool Membership::empty() const {
  return classic() != nullptr ? classic()->state() == ClassicGroup::State::empty : consumers()->members().empty();
}

std::string_view Membership::protocol_type() const {
  return classic() != nullptr ? classic()->protocol_type() : protocol::consumer_protocol_type;
}

bool Membership::is_subscribed_to(const std::string& topic) const {
  return classic() != nullptr ? classic()->is_subscribed_to(topic) : consumers()->subscriptions().includes(topic);
}

void Membership::start_sessions(Turn& turn) {
  classic() != nullptr ? classic()->start_sessions(turn) : consumers()->start_sessions(turn);
}

void Membership::hold(Turn& turn, std::string_view reason) {
  if (classic() == nullptr) return consumers()->hold(true);
  classic()->hold_joins();
  classic()->ask_to_rejoin(turn, reason);
}

bool Membership::has_let_go() const {
  return classic() != nullptr ? classic()->all_have_joined() : consumers()->owns_nothing();
}

void Membership::resume(Turn& turn) { classic() != nullptr ? classic()->resume_joins(turn) : consumers()->hold(false); }

void Membership::erase(Turn& turn) const { classic() != nullptr ? classic()->erase(turn) : consumers()->erase(turn); }

}  // namespace dogear::groups
