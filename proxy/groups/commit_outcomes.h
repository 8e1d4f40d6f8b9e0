// What plain and transactional commits share. A partition of a response is undecided while it has no error.
#pragma once

#include <algorithm>

#include "protocol/text.h"
#include "protocol/types.h"
#include "proxy/groups/settings.h"

namespace dogear::groups {

bool has_undecided(const auto& response) {
  return std::ranges::any_of(response.topics, [](const auto& topic) {
    return std::ranges::any_of(topic.partitions, [](const auto& one) { return one.error == Error::none; });
  });
}

void fail_undecided(auto& response, Error error) {
  for (auto& topic : response.topics) {
    for (auto& partition : topic.partitions) {
      if (partition.error == Error::none) partition.error = error;
    }
  }
}

inline bool metadata_too_long(std::string_view metadata, const Settings& settings) {
  return metadata.size() > settings.max_metadata_length &&
         protocol::java_length(metadata) > settings.max_metadata_length;
}

}  // namespace dogear::groups
