// What `adopt`, `release` and other operations share about a group whose two sides may differ.
#pragma once

#include "proxy/coordinator/runtime/operation.h"

namespace dogear::coordinator {

// Compares the group with the cluster, unless that has been done since dogear's start. A later comparison could undo
// what the operation does. This may hand the group back to the cluster.
void compare_first(const Job& job, const GroupId& id);

// What the mirror's last merge of the group found, which it then forgets.
std::vector<groups::Difference> take_merged(const Job& job, const GroupId& id);

// A clause such as ", keeping dogear's offset in 2 partitions". Empty without differences.
std::string kept_in_words(const std::vector<groups::Difference>& differences);

}  // namespace dogear::coordinator
