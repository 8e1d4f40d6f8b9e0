#include "storage/replicated/instance_registry.h"

#include <algorithm>

#include <fmt/format.h>

#include "protocol/wire.h"

namespace dogear::storage::replicated {
namespace {

// An instance that stays `joining` for longer can write but not read, and is kept no share.
constexpr int beats_to_join = 3;

bool wants_share(const InstanceRegistry::Peer& peer) {
  return peer.presence.role == Role::member || (peer.presence.role == Role::joining && peer.beats <= beats_to_join);
}

}  // namespace

InstanceRegistry::InstanceRegistry(uint64_t instance, std::string address, Role role, int32_t partitions,
                                   const Tuning& tuning)
    : instance_(instance), address_(std::move(address)), role_(role), tuning_(tuning), mine_(partitions) {}

void InstanceRegistry::tick(BootInstant now) {
  if (!read_at_ || now - *read_at_ > tuning_.stall_timeout) {
    actions_.reading = true;
    read_at_ = now;
  }
  if (in_flight_ || !failure_.empty() || (!changed_ && now - sent_at_ < tuning_.beat)) return;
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
  if (role != Role::leaving) return;
  for (Mine& mine : mine_) {
    if (mine.claim) mine.desired = DesiredState::give_up;
  }
}

void InstanceRegistry::set_serving(int32_t partition, bool serving) {
  std::optional<Claim>& claim = mine_[partition].claim;
  if (claim && std::exchange(claim->serving, serving) != serving) changed_ = true;
}

void InstanceRegistry::released(int32_t partition) {
  mine_[partition] = {};
  changed_ = true;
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
  presence.instance == instance_ ? hear_echo(offset, presence, now) : hear(std::move(presence));

  if (!echo_ || (role_ != Role::joining && role_ != Role::member)) return;
  if (import_unfinished_) {
    failure_ = "an import into the topic has not finished: let it finish, or run it again";
    return;
  }
  if (role_ == Role::joining) become(Role::member);
  plan(now);
}

void InstanceRegistry::hear(Presence presence) {
  if (presence.role == Role::gone || presence.role == Role::imported) {
    peers_.erase(presence.instance);
    return;
  }
  if (presence.role == Role::joining) {
    std::erase_if(peers_, [&](const auto& peer) {
      return peer.first != presence.instance && peer.second.presence.address == presence.address;
    });
  }
  std::erase_if(presence.claims, [&](const Claim& claim) { return claim.partition >= std::ssize(mine_); });
  Peer& peer = peers_[presence.instance];
  peer = {std::move(presence), {}, std::min(peer.beats, beats_to_join) + 1, echo_.has_value()};
}

void InstanceRegistry::hear_echo(int64_t offset, const Presence& presence, BootInstant now) {
  // A time in which nothing came back says nothing about the others.
  const auto passed =
      std::clamp<BootClock::duration>(presence.sent - echo_.value_or(presence.sent), {}, 2 * tuning_.beat);
  for (auto& [id, peer] : peers_) peer.silence += passed;
  std::erase_if(peers_, [&](const auto& peer) {
    const bool predecessor = !echo_ && role_ == Role::joining && peer.second.presence.address == address_;
    return predecessor || peer.second.silence >= tuning_.silence;
  });
  echo_ = presence.sent;
  echoed_role_ = presence.role;
  if (role_ != Role::member || import_unfinished_ || !current(now)) return;
  confirm_claims(offset, presence);
  trim(offset, now);
}

// Of two instances that claim a partition at once, the second sees the first, and withdraws before it has fenced
// anyone.
void InstanceRegistry::confirm_claims(int64_t offset, const Presence& echo) {
  const ClaimOwners others = peers_claims();
  for (const Claim& claim : echo.claims) {
    if (claim.partition >= std::ssize(mine_)) continue;
    Mine& mine = mine_[claim.partition];
    if (mine.desired != DesiredState::none || mine.claim != claim) continue;
    if (others[claim.partition]) {
      released(claim.partition);
    } else {
      mine.claim->since = offset;
      mine.desired = DesiredState::own;
      changed_ = true;
    }
  }
}

void InstanceRegistry::trim(int64_t offset, BootInstant now) {
  if (trim_mark_ && now - trim_mark_->second < tuning_.presence_history) return;
  const auto goes_first = [&](const auto& peer) { return peer.first < instance_ && wants_share(peer.second); };
  if (trim_mark_ && std::ranges::none_of(peers_, goes_first)) actions_.trim_before = trim_mark_->first;
  trim_mark_ = {offset, now};
}

// The later of two confirmed claims wins, since its maker had given the other up for dead.
InstanceRegistry::ClaimOwners InstanceRegistry::peers_claims() const {
  ClaimOwners owners(mine_.size());
  for (const auto& [id, peer] : peers_) {
    for (const Claim& claim : peer.presence.claims) {
      std::optional<ClaimOwner>& owner = owners[claim.partition];
      if (!owner || claim.since > owner->claim.since) owner = {id, claim};
    }
  }
  return owners;
}

std::vector<const InstanceRegistry::Peer*> InstanceRegistry::servers() const {
  const ClaimOwners owners = peers_claims();
  std::vector<const Peer*> servers(owners.size());
  for (size_t i = 0; i < owners.size(); ++i) {
    if (!owners[i] || !owners[i]->claim.serving) continue;
    if (!mine_[i].claim || mine_[i].claim->since < owners[i]->claim.since) servers[i] = &peers_.at(owners[i]->instance);
  }
  return servers;
}

// How many more partitions each instance should have. What does not divide evenly stays where it is.
std::map<uint64_t, int> InstanceRegistry::room(const ClaimOwners& owners) const {
  std::map<uint64_t, int> room{{instance_, 0}};
  for (const auto& [id, peer] : peers_) {
    if (wants_share(peer)) room[id] = 0;
  }
  for (auto& [id, free] : room) free = static_cast<int>(owners.size() / room.size());
  for (const auto& owner : owners) {
    if (owner && room.contains(owner->instance)) --room[owner->instance];
  }
  size_t extra = owners.size() % room.size();
  const std::map<uint64_t, int> even = room;
  for (const bool over : {true, false}) {
    for (const auto& [id, free] : even) {
      if (extra == 0 || (free < 0) != over) continue;
      ++room[id];
      --extra;
    }
  }
  return room;
}

void InstanceRegistry::plan(BootInstant now) {
  ClaimOwners owners = peers_claims();
  int leaving = 0;
  for (size_t i = 0; i < mine_.size(); ++i) {
    Mine& mine = mine_[i];
    if (!mine.claim) continue;
    if (owners[i] && owners[i]->claim.since > mine.claim->since) {
      mine.desired = DesiredState::give_up;
    } else {
      owners[i] = {instance_, *mine.claim};
      if (mine.desired == DesiredState::give_up) ++leaving;
    }
  }
  if (!current(now)) return;

  // Every instance deals the free partitions out in the same way, and claims its own.
  std::map<uint64_t, int> free = room(owners);
  auto taker = free.begin();
  for (int32_t partition = 0; partition < std::ssize(mine_); ++partition) {
    while (taker != free.end() && taker->second <= 0) ++taker;
    if (owners[partition] || taker == free.end()) continue;
    --taker->second;
    if (taker->first != instance_) continue;
    mine_[partition].claim = Claim{.partition = partition};
    changed_ = true;
  }

  const auto joins = [](const auto& peer) {
    return peer.second.presence.role == Role::joining && wants_share(peer.second);
  };
  if (std::ranges::any_of(peers_, joins)) return;
  int surplus = -free[instance_] - leaving;
  for (auto mine = mine_.rbegin(); mine != mine_.rend() && surplus > 0; ++mine) {
    if (mine->desired != DesiredState::own) continue;
    mine->desired = DesiredState::give_up;
    --surplus;
  }
}

}  // namespace dogear::storage::replicated
