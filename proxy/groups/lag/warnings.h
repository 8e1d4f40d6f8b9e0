// What a group's lag warns of. It has at most one warning of a kind, about the first partition that gives cause.
#pragma once

#include "proxy/groups/lag/lag.h"

namespace dogear::groups {

void warn_of_expiry(GroupLag& lag, const Retention& retention, Timestamp now);
void warn_of_skipped_records(GroupLag& lag, const Group& group, Timestamp now);
void warn_of_partition(GroupLag& lag, const std::string& topic, const TopicLog& log, const PartitionLag& judged);

}  // namespace dogear::groups
