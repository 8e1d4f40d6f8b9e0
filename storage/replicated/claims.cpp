// The registry's choice of who should own what.
//
// An instance claims a free partition in its presence record, and takes it once it has read that record back with no
// rival claim before it. To move a partition, the successor loads it first, and then claims it although it has an
// owner. The owner keeps serving until it reads that claim.
#include <algorithm>

#include "storage/replicated/instance_registry.h"

namespace dogear::storage::replicated {
namespace {

// An instance that stays `joining` for longer cannot read the topic or reach the others, so no share is kept for it.
constexpr int beats_to_join = 3;

bool has_claim(const Presence& presence, int32_t partition) {
  return std::ranges::find(presence.claims, partition, &Claim::partition) != presence.claims.end();
}

}  // namespace

bool InstanceRegistry::wants_share(const Peer& peer) {
  return peer.presence.role == Role::member || (peer.presence.role == Role::joining && peer.beats <= beats_to_join);
}

// The first release never claims a partition that has an owner. While such an instance runs, owners give up their
// surplus unasked.
bool InstanceRegistry::hands_over_on_request() const {
  return level_of(instance_) >= handover_level &&
         std::ranges::all_of(peers_, [](const auto& peer) { return level_of(peer.first) >= handover_level; });
}

InstanceRegistry::DesiredState InstanceRegistry::desired(int32_t partition) const { return mine_[partition].desired; }

bool InstanceRegistry::awaits_release(int32_t partition) const {
  const std::optional<uint64_t>& owner = mine_[partition].replaces;
  return owner && peers_.contains(*owner) && has_claim(peers_.at(*owner).presence, partition);
}

bool InstanceRegistry::is_handing_over() const {
  return role_ == Role::leaving &&
         std::ranges::any_of(mine_, [](const Mine& mine) { return mine.desired == DesiredState::own; });
}

void InstanceRegistry::set_loaded(int32_t partition, bool loaded) {
  Mine& mine = mine_[partition];
  needs_decision_ |= loaded && !mine.loaded && mine.desired == DesiredState::prepare;
  mine.loaded = loaded;
}

void InstanceRegistry::set_serving(int32_t partition, bool serving) {
  std::optional<Claim>& claim = mine_[partition].claim;
  if (claim && std::exchange(claim->serving, serving) != serving) changed_ = true;
}

void InstanceRegistry::released(int32_t partition) {
  mine_[partition] = {};
  changed_ = true;
}

void InstanceRegistry::claim(size_t partition, std::optional<uint64_t> over) {
  Mine& mine = mine_[partition];
  mine = {Claim{.partition = static_cast<int32_t>(partition)}, DesiredState::prepare, over, mine.loaded, !mine.loaded};
  changed_ = true;
}

// Of two instances that claim a partition at once, the second sees the first, and withdraws before it has fenced
// anyone.
void InstanceRegistry::confirm_claims(int64_t offset, const Presence& echo) {
  for (const Claim& claim : echo.claims) {
    if (claim.partition >= std::ssize(mine_)) continue;
    Mine& mine = mine_[claim.partition];
    if (mine.desired != DesiredState::prepare || mine.claim != claim) continue;
    const auto is_rival = [&](const auto& peer) {
      return peer.first != mine.replaces && has_claim(peer.second.presence, claim.partition);
    };
    if (std::ranges::any_of(peers_, is_rival)) {
      released(claim.partition);
    } else {
      mine.claim->since = offset;
      mine.desired = DesiredState::own;
      changed_ = true;
    }
  }
}

// The later of two confirmed claims wins.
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

// Gives up each claim of this instance that a later one has beaten, and returns every partition's owner after that.
Owners InstanceRegistry::yield_to_later_claims() {
  const ClaimOwners others = peers_claims();
  Owners owners(mine_.size());
  for (size_t i = 0; i < mine_.size(); ++i) {
    Mine& mine = mine_[i];
    if (others[i]) owners[i] = others[i]->instance;
    if (!mine.claim) continue;
    const bool replacing = mine.desired == DesiredState::prepare && owners[i] == mine.replaces;
    if (others[i] && others[i]->claim.since > mine.claim->since && !replacing) {
      mine.desired = DesiredState::give_up;
    } else {
      owners[i] = instance_;
    }
  }
  return owners;
}

// Sets the desired state of each partition, and claims those that this instance should take now.
void InstanceRegistry::plan(const Owners& owners) {
  InstanceIds takers{instance_};
  bool anyone_joins = false;
  for (const auto& [id, peer] : peers_) {
    if (wants_share(peer)) takers.insert(id);
    anyone_joins |= wants_share(peer) && peer.presence.role == Role::joining;
  }
  const Owners assigned = assign_free(takers, owners);
  const Owners even = assign_free(takers, without_surplus(takers, owners));
  const Owners next = successors(takers, even);
  const bool on_request = hands_over_on_request();

  for (size_t i = 0; i < mine_.size(); ++i) {
    Mine& mine = mine_[i];
    if (mine.claim) {
      // Of instances that start together, the first claims everything before it hears of the others.
      const bool is_mistake = mine.claimed_cold && mine.desired == DesiredState::prepare;
      const bool lets_go_unasked = mine.desired == DesiredState::own && !on_request && !anyone_joins;
      if (even[i] != instance_ && (is_mistake || lets_go_unasked)) mine.desired = DesiredState::give_up;
    } else if (!owners[i]) {
      // A standby has the partition loaded, so it claims it even if a newcomer should get it. It can move later.
      if (assigned[i] == instance_ || (on_request && mine.loaded)) claim(i, std::nullopt);
    } else if (even[i] == instance_) {
      mine.desired = DesiredState::prepare;
      if (on_request && mine.loaded) claim(i, owners[i]);
    } else if (next[i] == instance_) {
      mine.desired = peers_.at(*owners[i]).reach.port_closed() ? DesiredState::prepare : DesiredState::stand_by;
    } else {
      mine.desired = DesiredState::none;
    }
  }
}

// A leaving instance keeps serving each partition until a successor claims it, or `Tuning::handover` has passed.
void InstanceRegistry::plan_leaving(BootInstant now) {
  if (!leaving_since_) leaving_since_ = now;
  const bool waits =
      hands_over_on_request() && current(now) && has_other_members() && now - *leaving_since_ < tuning_.handover;
  for (Mine& mine : mine_) {
    if (mine.desired != DesiredState::own || !waits)
      mine.desired = mine.claim ? DesiredState::give_up : DesiredState::none;
  }
}

}  // namespace dogear::storage::replicated
