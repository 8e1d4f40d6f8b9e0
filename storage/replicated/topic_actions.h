#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dogear::storage::replicated {

// What a state machine wants done to its partition of the topic.
struct TopicActions {
  struct Outgoing {
    uint64_t tag = 0;
    std::string bytes;
  };

  std::vector<Outgoing> writes;
  std::optional<bool> reading;  // true starts again from the first record
  std::optional<int64_t> trim_before;
};

}  // namespace dogear::storage::replicated
