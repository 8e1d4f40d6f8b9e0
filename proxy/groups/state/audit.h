#pragma once

#include <map>
#include <set>

#include "proxy/groups/common/step_context.h"

namespace dogear::groups {

// The newest audit entries of one log partition. When room runs out, the user with the most bytes loses their oldest
// entry, so that nobody can push the others' entries out.
class Audit {
 public:
  static constexpr size_t max_bytes = size_t{2} << 20;

  void apply(int64_t number, std::optional<std::string_view> value);
  void add(StepContext& step, storage::AuditRecord entry);

  // Encoded, and oldest first.
  const std::map<int64_t, std::string>& entries() const { return entries_; }

 private:
  struct Share {
    size_t bytes = 0;
    std::set<int64_t> numbers;
  };

  std::map<int64_t, std::string> entries_;
  std::map<std::string, Share> shares_;  // by verified user
  size_t bytes_ = 0;
};

// For what a Kafka client has done to a group. What comes over HTTP is audited by its route.
void audit_client(StepContext& step, const GroupId& group, std::string action, std::string detail);

// As key=value pairs, for the log.
std::string audit_line(const storage::AuditRecord& entry);

}  // namespace dogear::groups
