#include "storage/replicated/instance_registry.h"

#include <algorithm>

#include <fmt/format.h>

#include "protocol/wire.h"

namespace dogear::storage::replicated {

InstanceRegistry::InstanceRegistry(uint64_t instance, std::string address, Role role, int32_t partitions,
                                   const Tuning& tuning)
    : instance_(instance), address_(std::move(address)), role_(role), tuning_(tuning), mine_(partitions) {}

void InstanceRegistry::tick(BootInstant now) {
  if (!read_at_ || now - *read_at_ > tuning_.stall_timeout) {
    actions_.reading = {Pace::prompt};
    read_at_ = now;
  }
  if (needs_decision_ || role_ == Role::leaving) decide(now);
  if (in_flight_ || !failure_.empty()) return;
  // Only an echo can prove a peer dead, so a presence is sent early if its echo would do that.
  const auto overdue = [&](const auto& peer) { return silence_left(peer.second, now).count() <= 0; };
  if (!changed_ && now - sent_at_ < tuning_.beat && (echo_ != sent_at_ || std::ranges::none_of(peers_, overdue)))
    return;
  Presence presence{.instance = instance_, .sent = now, .role = role_, .address = address_};
  for (const Mine& mine : mine_) {
    if (mine.claim) presence.claims.push_back(*mine.claim);
  }
  actions_.writes.push_back({.bytes = encode(presence)});
  in_flight_ = true;
  changed_ = false;
  sent_at_ = now;
}

void InstanceRegistry::delivered(std::optional<int64_t> offset) {
  in_flight_ = false;
  if (!offset) return;
  if (*offset <= last_offset_) failure_ = "the topic has lost records: it was deleted and created again, or truncated";
  last_offset_ = *offset;
}

void InstanceRegistry::become(Role role) {
  role_ = role;
  changed_ = true;
  aside_ = false;
  leaving_since_.reset();
}

void InstanceRegistry::note(const Contact& contact, BootInstant now) {
  for (auto& [id, peer] : peers_) {
    if (peer.presence.address != contact.address) continue;
    const bool was_closed = peer.reach.port_closed();
    peer.reach.note(contact, now);
    needs_decision_ |= role_ == Role::joining || peer.reach.port_closed() != was_closed;
  }
}

void InstanceRegistry::set_alone_cannot_read(bool value) {
  needs_decision_ |= std::exchange(alone_cannot_read_, value) != value;
}

bool InstanceRegistry::has_other_members() const {
  return std::ranges::any_of(peers_, [](const auto& peer) { return peer.second.presence.role == Role::member; });
}

void InstanceRegistry::fetched(int64_t offset, std::string_view bytes, BootInstant now) {
  read_at_ = now;
  if (!failure_.empty() || offset <= read_offset_) return;
  read_offset_ = offset;
  Presence presence;
  try {
    TopicRecord record = decode(bytes);
    if (!std::holds_alternative<Presence>(record)) throw protocol::Malformed("a change is among the presence records");
    presence = std::get<Presence>(std::move(record));
  } catch (const protocol::Malformed& error) {
    failure_ = fmt::format("partition {}, offset {}: {}", mine_.size(), offset, error.what());
    return;
  }
  if (presence.role == Role::importing || presence.role == Role::imported) {
    import_unfinished_ = presence.role == Role::importing;
  }
  presence.instance == instance_ ? hear_echo(offset, presence, now) : hear(std::move(presence), now);
  decide(now);
}

void InstanceRegistry::decide(BootInstant now) {
  needs_decision_ = false;
  if (!echo_ || role_ > Role::leaving || !failure_.empty()) return;
  if (import_unfinished_) {
    failure_ = "an import into the topic has not finished: let it finish, or run it again";
    return;
  }
  choose_role(now);
  const Owners owners = yield_to_later_claims();
  if (role_ == Role::leaving) plan_leaving(now);
  if (role_ == Role::member && current(now)) plan(owners);
}

void InstanceRegistry::hear(Presence presence, BootInstant now) {
  silent_.erase(presence.address);
  if (presence.role == Role::gone || presence.role == Role::imported) {
    peers_.erase(presence.instance);
    return;
  }
  if (presence.role == Role::joining && !peers_.contains(presence.instance)) {
    std::erase_if(peers_, [&](const auto& peer) { return peer.second.presence.address == presence.address; });
  }
  std::erase_if(presence.claims, [&](const Claim& claim) { return claim.partition >= std::ssize(mine_); });
  Peer& peer = peers_.try_emplace(presence.instance, Peer{.heard = now}).first->second;
  peer.presence = std::move(presence);
  peer.reach.heard(std::exchange(peer.heard, now), now, tuning_.beat, current(now));
  peer.silence = {};
  peer.beats += peer.beats < std::numeric_limits<int>::max() ? 1 : 0;
  peer.heard_live = echo_.has_value();
}

// How much longer the peer may stay silent, once a presence sent at `sent` has come back. Zero or less means dead.
BootClock::duration InstanceRegistry::silence_left(const Peer& peer, BootInstant sent) const {
  const auto passed = std::max<BootClock::duration>(sent - std::max(echo_.value_or(sent), peer.heard), {});
  return (peer.reach.port_closed() ? tuning_.silence_when_closed : tuning_.silence) - peer.silence - passed;
}

void InstanceRegistry::hear_echo(int64_t offset, const Presence& presence, BootInstant now) {
  constexpr size_t remembered_addresses = 1000;
  if (silent_.size() > remembered_addresses) silent_.clear();
  // A time in which nothing came back says nothing about the others, which may need longer to recover.
  const bool after_outage = echo_ && presence.sent - *echo_ > 3 * tuning_.beat;
  for (auto next = peers_.begin(); next != peers_.end();) {
    Peer& peer = next->second;
    if (after_outage) {
      peer.silence = peer.reach.port_closed() ? Millis{0} : -tuning_.recovery;
      ++next;
      continue;
    }
    const BootClock::duration left = silence_left(peer, presence.sent);
    peer.silence += silence_left(peer, {}) - left;
    const bool predecessor = !echo_ && role_ == Role::joining && peer.presence.address == address_;
    if (left.count() <= 0 && peer.presence.address != address_) silent_.insert(peer.presence.address);
    next = predecessor || left.count() <= 0 ? peers_.erase(next) : std::next(next);
  }
  echo_ = presence.sent;
  echoed_role_ = presence.role;
  if (role_ != Role::member || import_unfinished_ || !current(now)) return;
  confirm_claims(offset, presence);
  trim(offset, now);
}

// Deletes old presence records. Only the instance with the lowest id does so.
void InstanceRegistry::trim(int64_t offset, BootInstant now) {
  if (trim_mark_ && now - trim_mark_->second < tuning_.presence_history) return;
  const auto goes_first = [&](const auto& peer) { return peer.first < instance_ && wants_share(peer.second); };
  if (trim_mark_ && std::ranges::none_of(peers_, goes_first)) actions_.trim_before = trim_mark_->first;
  trim_mark_ = {offset, now};
}

bool InstanceRegistry::pings(const Peer& peer) const {
  return expects_contacts_ && level_of(peer.presence.instance) >= handover_level && peer.presence.address != address_;
}

std::set<std::string> InstanceRegistry::silent() const {
  std::set<std::string> addresses = silent_;
  for (const auto& [id, peer] : peers_) {
    if (pings(peer) && peer.reach.unanswered_for() >= tuning_.unreachable) addresses.insert(peer.presence.address);
  }
  return addresses;
}

const InstanceRegistry::Peer* InstanceRegistry::out_of_reach(BootInstant now) const {
  if (role_ != Role::joining && !aside_) return nullptr;
  for (const auto& [id, peer] : peers_) {
    if (peer.presence.role == Role::member && pings(peer) && !peer.reach.works(now - 2 * tuning_.beat)) return &peer;
  }
  return nullptr;
}

bool InstanceRegistry::alone_since(BootInstant time) const {
  return !peers_.empty() && std::ranges::all_of(peers_, [&](const auto& peer) {
    return pings(peer.second) && !peer.second.reach.works_one_way(time);
  });
}

// Both ends of a broken link see the same, and only one should give up its partitions. An instance that has lost all
// the others goes first, which solves the problem for them. Otherwise the one with the greater address does.
bool InstanceRegistry::should_step_aside() const {
  int members = 0;
  int lost = 0;
  BootClock::duration longest_to_lesser{0};
  for (const auto& [id, peer] : peers_) {
    if (peer.presence.role != Role::member) continue;
    ++members;
    if (!pings(peer) || peer.reach.broken_for() < tuning_.unreachable) continue;
    ++lost;
    if (peer.presence.address < address_) longest_to_lesser = std::max(longest_to_lesser, peer.reach.broken_for());
  }
  if (lost < members) return longest_to_lesser >= tuning_.unreachable + 2 * tuning_.beat;
  return lost > 1 || longest_to_lesser.count() > 0;
}

void InstanceRegistry::choose_role(BootInstant now) {
  if (role_ == Role::member && (alone_cannot_read_ || should_step_aside())) {
    become(Role::leaving);
    aside_ = true;
    aside_until_ = now + tuning_.silence;  // or a link that comes and goes would keep partitions moving
  } else if ((role_ == Role::joining || aside_) && !alone_cannot_read_ && out_of_reach(now) == nullptr) {
    // If all have stepped aside, one comes back.
    const auto goes_first = [&](const auto& peer) {
      return peer.second.presence.role == Role::leaving && peer.second.presence.address < address_;
    };
    if (!aside_ || (has_other_members() ? now >= aside_until_ : std::ranges::none_of(peers_, goes_first)))
      become(Role::member);
  }
}

}  // namespace dogear::storage::replicated
