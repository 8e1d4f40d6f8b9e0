#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace dogear::storage::replicated {

enum class Pace {
  stopped,
  lazy,  // records may come some tenths of a second late, which costs the brokers few requests
  prompt,
};

struct Reading {
  Pace pace = Pace::stopped;
  int64_t from = 0;  // or the first record, if that is later
};

// What a state machine wants done to its partition of the topic.
struct TopicActions {
  struct Outgoing {
    uint64_t tag = 0;
    std::string bytes;
  };

  std::vector<Outgoing> writes;
  std::optional<Reading> reading;
  std::optional<int64_t> trim_before;
};

}  // namespace dogear::storage::replicated
