#pragma once

#include <thread>

#include "proxy/admin/rule_sets.h"

namespace dogear::admin {

// A change of the retention rules can reach some partitions of the log and miss others. This compares them all, now and
// then and before each expiry, mends those of this instance, and only then lets their offsets expire.
class RetentionKeeper {
 public:
  // Works from here on, on a thread of its own.
  explicit RetentionKeeper(const Services& services);

 private:
  void run(const std::stop_token& stop);
  bool expiry_is_due() const;
  void compare();
  bool mend(int32_t partition, const groups::RetentionRules& seen, const groups::RetentionRules& agreed,
            groups::Instant compared) const;

  const Services& services_;
  std::jthread thread_;
};

}  // namespace dogear::admin
