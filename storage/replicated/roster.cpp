#include "storage/replicated/roster.h"

#include <algorithm>

#include <fmt/format.h>

#include "protocol/wire.h"

namespace dogear::storage::replicated {
namespace {

// An instance that stays `joining` for longer can write but not read, and is kept no share.
constexpr int beats_to_join = 3;

bool wants_share(const Roster::Peer& peer) {
  return peer.presence.role == Role::member || (peer.presence.role == Role::joining && peer.beats <= beats_to_join);
}

}  // namespace

Roster::Roster(uint64_t instance, std::string address, Role role, int32_t partitions, const Tuning& tuning)
    : instance_(instance), address_(std::move(address)), role_(role), tuning_(tuning), mine_(partitions) {}

void Roster::tick(Instant now) {
  if (!read_at_ || now - *read_at_ > tuning_.patience) {
    effects_.reading = true;
    read_at_ = now;
  }
  if (in_flight_ || !failure_.empty() || (!changed_ && now - sent_at_ < tuning_.beat)) return;
  Presence presence{.instance = instance_, .sent = now, .role = role_, .address = address_};
  for (const Mine& mine : mine_) {
    if (mine.claim) presence.claims.push_back(*mine.claim);
  }
  effects_.writes.push_back({.bytes = encode(presence)});
  in_flight_ = true;
  changed_ = false;
  sent_at_ = now;
}

void Roster::delivered(std::optional<int64_t> offset) {
  in_flight_ = false;
  if (!offset) return;
  if (*offset <= last_offset_) failure_ = "the topic has lost records: it was deleted and created again, or truncated";
  last_offset_ = *offset;
}

void Roster::become(Role role) {
  role_ = role;
  changed_ = true;
  if (role != Role::leaving) return;
  for (Mine& mine : mine_) {
    if (mine.claim) mine.wish = Wish::give_up;
  }
}

void Roster::set_serving(int32_t partition, bool serving) {
  std::optional<Claim>& claim = mine_[partition].claim;
  if (claim && std::exchange(claim->serving, serving) != serving) changed_ = true;
}

void Roster::released(int32_t partition) {
  mine_[partition] = {};
  changed_ = true;
}

void Roster::fetched(int64_t offset, std::string_view bytes, Instant now) {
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

void Roster::hear(Presence presence) {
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

void Roster::hear_echo(int64_t offset, const Presence& presence, Instant now) {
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
void Roster::confirm_claims(int64_t offset, const Presence& echo) {
  const Holders others = peers_claims();
  for (const Claim& claim : echo.claims) {
    if (claim.partition >= std::ssize(mine_)) continue;
    Mine& mine = mine_[claim.partition];
    if (mine.wish != Wish::none || mine.claim != claim) continue;
    if (others[claim.partition]) {
      released(claim.partition);
    } else {
      mine.claim->since = offset;
      mine.wish = Wish::own;
      changed_ = true;
    }
  }
}

void Roster::trim(int64_t offset, Instant now) {
  if (trim_mark_ && now - trim_mark_->second < tuning_.presence_history) return;
  const auto goes_first = [&](const auto& peer) { return peer.first < instance_ && wants_share(peer.second); };
  if (trim_mark_ && std::ranges::none_of(peers_, goes_first)) effects_.trim_before = trim_mark_->first;
  trim_mark_ = {offset, now};
}

// The later of two confirmed claims wins, since its maker had given the other up for dead.
Roster::Holders Roster::peers_claims() const {
  Holders holders(mine_.size());
  for (const auto& [id, peer] : peers_) {
    for (const Claim& claim : peer.presence.claims) {
      std::optional<Holder>& holder = holders[claim.partition];
      if (!holder || claim.since > holder->claim.since) holder = {id, claim};
    }
  }
  return holders;
}

std::vector<const Roster::Peer*> Roster::servers() const {
  const Holders holders = peers_claims();
  std::vector<const Peer*> servers(holders.size());
  for (size_t i = 0; i < holders.size(); ++i) {
    if (!holders[i] || !holders[i]->claim.serving) continue;
    if (!mine_[i].claim || mine_[i].claim->since < holders[i]->claim.since)
      servers[i] = &peers_.at(holders[i]->instance);
  }
  return servers;
}

// How many more partitions each instance should have. What does not divide evenly stays where it is.
std::map<uint64_t, int> Roster::room(const Holders& holders) const {
  std::map<uint64_t, int> room{{instance_, 0}};
  for (const auto& [id, peer] : peers_) {
    if (wants_share(peer)) room[id] = 0;
  }
  for (auto& [id, free] : room) free = static_cast<int>(holders.size() / room.size());
  for (const auto& holder : holders) {
    if (holder && room.contains(holder->instance)) --room[holder->instance];
  }
  size_t extra = holders.size() % room.size();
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

void Roster::plan(Instant now) {
  Holders holders = peers_claims();
  int leaving = 0;
  for (size_t i = 0; i < mine_.size(); ++i) {
    Mine& mine = mine_[i];
    if (!mine.claim) continue;
    if (holders[i] && holders[i]->claim.since > mine.claim->since) {
      mine.wish = Wish::give_up;
    } else {
      holders[i] = {instance_, *mine.claim};
      if (mine.wish == Wish::give_up) ++leaving;
    }
  }
  if (!current(now)) return;

  // Every instance deals the free partitions out in the same way, and claims its own.
  std::map<uint64_t, int> free = room(holders);
  auto taker = free.begin();
  for (int32_t partition = 0; partition < std::ssize(mine_); ++partition) {
    while (taker != free.end() && taker->second <= 0) ++taker;
    if (holders[partition] || taker == free.end()) continue;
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
    if (mine->wish != Wish::own) continue;
    mine->wish = Wish::give_up;
    --surplus;
  }
}

}  // namespace dogear::storage::replicated
