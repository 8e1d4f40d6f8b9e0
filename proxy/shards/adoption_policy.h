#pragma once

#include <string>
#include <vector>

#include "protocol/types.h"

namespace dogear::shards {

// Which groups a join or a commit makes local. It has no say over groups that are local already.
struct AdoptionPolicy {
  std::vector<std::string> include{"*"};  // shell patterns
  std::vector<std::string> exclude;
  bool observe_only = false;

  bool includes(const GroupId& group) const;
};

// librdkafka takes group ids as C strings, so it could neither mirror nor release such a group.
inline bool can_be_local(const GroupId& group) { return !group.text.contains('\0'); }

}  // namespace dogear::shards
