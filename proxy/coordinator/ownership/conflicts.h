// What `adopt`, `release` and other operations share about a group whose two sides may differ.
#pragma once

#include "proxy/coordinator/runtime/operation.h"

namespace dogear::coordinator {

// Otherwise the comparison that follows dogear's start could undo what the operation does. It may hand the group back.
void compare_first(const Job& job, const GroupId& id);

// What the mirror's last merge of the group found, which it then forgets.
std::vector<groups::Difference> take_merged(const Job& job, const GroupId& id);

// Says what is kept, to follow a verb. Empty without differences.
std::string kept_in_words(const std::vector<groups::Difference>& differences);

}  // namespace dogear::coordinator
