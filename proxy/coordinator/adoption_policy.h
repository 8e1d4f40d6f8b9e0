#pragma once

#include <limits>
#include <string>
#include <vector>

#include "protocol/text.h"
#include "protocol/types.h"

namespace dogear::coordinator {

// Which groups a join or a commit makes local. It has no say over groups that are local already.
struct AdoptionPolicy {
  std::vector<std::string> include{"*"};  // shell patterns
  std::vector<std::string> exclude;
  bool observe_only = false;
  bool isolated = false;  // nothing is read from the cluster's groups, or written to them
  size_t max_groups = std::numeric_limits<size_t>::max();

  bool includes(const GroupId& group) const;
};

// librdkafka joins groups by C strings, and brokers merge ids that are not UTF-8. Such groups cannot be mirrored.
inline bool can_be_local(const GroupId& group) {
  return !group.text.contains('\0') && protocol::valid_utf8(group.text) == group.text;
}

}  // namespace dogear::coordinator
