// How partitions are shared out. Every instance works this out for itself, so releases that run together must agree on
// `assign_free`, or a partition could stay without an owner.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

namespace dogear::storage::replicated {

using InstanceIds = std::set<uint64_t>;
using Owners = std::vector<std::optional<uint64_t>>;  // by partition

// Gives each free partition to one of the takers, so that their shares differ as little as they can.
Owners assign_free(const InstanceIds& takers, Owners owners);

// Frees the partitions that should move: those over a taker's share, and all of anybody else.
Owners without_surplus(const InstanceIds& takers, Owners owners);

// Who would get each partition if its owner, and no other instance, went away.
Owners successors(const InstanceIds& takers, const Owners& owners);

}  // namespace dogear::storage::replicated
