#pragma once

#include "proxy/coordinator/reports.h"
#include "proxy/coordinator/runtime/shard_access.h"

namespace dogear::coordinator {

// A change of the policies can reach some partitions of the log and miss others. This compares them all, periodically
// and before each expiry, repairs those of this instance, and only then lets their offsets expire.
class PolicyKeeper {
 public:
  // Works from here on, on a thread of its own.
  PolicyKeeper(Shards& shards, std::function<std::vector<PolicySet>()> read_policy_sets, std::stop_token stopping);

 private:
  Instant round();
  bool expiry_is_due() const;
  void compare();
  bool repair(int32_t partition, const groups::Policies& seen, const groups::Policies& agreed, Instant compared) const;

  Shards& shards_;
  Environment& environment_ = shards_.environment();
  const std::function<std::vector<PolicySet>()> read_policy_sets_;
  Instant next_comparison_;
  Instant warn_at_;
  const std::unique_ptr<BackgroundThread> thread_ = environment_.make_thread("policies");
};

}  // namespace dogear::coordinator
