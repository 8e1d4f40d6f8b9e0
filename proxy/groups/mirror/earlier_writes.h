// An offset that dogear has replaced on the cluster can show there again: a write that got no answer may land late, and
// a broker that takes a group over may lack the last ones. That is no conflict.
#pragma once

#include "proxy/groups/group.h"

namespace dogear::groups {

using WriteHashes = std::vector<int32_t>;

int32_t hash_of_write(std::string_view topic, int32_t partition, int64_t offset);

void remember_overwritten(const StepContext& step, Group& group, WriteHashes hashes);
void remember_unanswered(StepContext& step, Group& group, WriteHashes hashes);
void forget_earlier_writes(StepContext& step, Group& group);  // those that are old enough

bool is_earlier_write(const StepContext& step, const Group& group, const std::string& topic, int32_t partition,
                      int64_t offset);

}  // namespace dogear::groups
