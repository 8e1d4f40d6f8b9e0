// A broker's coordinator has the cluster's metadata at hand. dogear's has not, so before a member's request the group
// says what it wants to know, and the caller asks the broker on that member's connection.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proxy/groups/common/step_context.h"
#include "storage/records/consumer_group_records.h"

namespace dogear::groups {

using TopicShape = storage::GroupTopicRecord;

struct MetadataQuery {
  std::vector<std::string> topics;
  std::string regex;  // empty if none needs resolving
  bool settings = false;
  bool accepts_cached = false;  // cached answers of probes, some seconds old, will do

  bool empty() const { return topics.empty() && regex.empty() && !settings; }
};

struct MetadataSnapshot {
  Instant asked;
  std::map<std::string, std::optional<TopicShape>> topics;  // null if there is none; absent if it may not be seen

  std::string regex;
  std::string regex_error;
  std::vector<std::string> matches;  // in order; their shapes are in `topics`
  size_t partitions_listed = 0;      // to find them

  std::optional<GroupSettings> settings;
  bool settings_denied = false;
};

}  // namespace dogear::groups
