// Counts over a group's members, kept up to date as each comes and goes. `change` is +1 or -1.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/messages/membership.h"

namespace dogear::groups {

// Changes a count in a map that holds no zeros.
void adjust(auto& counts, const auto& key, int change) {
  counts[key] += change;
  if (counts[key] == 0) counts.erase(key);
}

using Protocols = std::vector<protocol::JoinGroupRequest::Protocol>;

// How many classic members support each protocol.
class ProtocolSupport {
 public:
  void count(const Protocols& of_a_member, int change) {
    std::set<std::string_view> seen;
    for (const auto& one : of_a_member) {
      if (seen.insert(one.name).second) adjust(supporters_, one.name, change);
    }
  }

  size_t of(const std::string& name) const {
    const auto found = supporters_.find(name);
    return found == supporters_.end() ? 0 : found->second;
  }

 private:
  std::map<std::string, size_t> supporters_;
};

}  // namespace dogear::groups
