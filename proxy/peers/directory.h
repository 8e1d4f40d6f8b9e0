#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proxy/coordinator/coordinator.h"
#include "storage/replicated/replicated_log.h"

namespace dogear::peers {

// Which instance serves which partition of the replicated log, as far as this one has heard.
class Directory {
 public:
  // Each instance's address, and its partitions in order.
  using Shares = std::map<std::string, LogPartitions>;

  Directory(const coordinator::Coordinator& coordinator, storage::ReplicatedLog& log, std::string own_address)
      : coordinator_(coordinator), log_(log), own_address_(std::move(own_address)) {}

  const std::string& own_address() const { return own_address_; }
  const coordinator::Coordinator& coordinator() const { return coordinator_; }
  storage::ReplicatedLog& log() const { return log_; }

  // Null while the partition has no owner, as during a handover.
  std::optional<std::string> owner_of(int32_t partition) const {
    return coordinator_.serves(partition) ? own_address_ : log_.owner_of(partition);
  }

  // Groups the partitions by their owners. Null if one of them has none.
  std::optional<Shares> shares_of(const LogPartitions& partitions) const {
    Shares shares;
    for (const int32_t partition : partitions) {
      const std::optional<std::string> owner = owner_of(partition);
      if (!owner) return std::nullopt;
      shares[*owner].push_back(partition);
    }
    return shares;
  }

 private:
  const coordinator::Coordinator& coordinator_;
  storage::ReplicatedLog& log_;
  const std::string own_address_;
};

}  // namespace dogear::peers
