#include "proxy/coordinator/adoption_policy.h"

#include <fnmatch.h>

#include <algorithm>

namespace dogear::coordinator {

bool AdoptionPolicy::includes(const GroupId& group) const {
  const auto matches = [&](const std::string& pattern) { return fnmatch(pattern.c_str(), group.text.c_str(), 0) == 0; };
  return !observe_only && can_be_local(group) && std::ranges::any_of(include, matches) &&
         std::ranges::none_of(exclude, matches);
}

}  // namespace dogear::coordinator
