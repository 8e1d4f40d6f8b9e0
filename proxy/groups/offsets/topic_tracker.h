// A deleted topic's offsets are removed, but never on a single answer. What each answer leads to:
//   - No answer, or one without brokers: a fetch gets a retriable error, and nothing is removed.
//   - The name is unknown: a fetch gives no offset if the group's coordinator says so and has none itself, and a
//     retriable error on another broker's word. The offsets are removed once every answer has said so for
//     `unknown_topic_seconds`.
//   - The name has another id: a fetch gives no offset, on the coordinator's word. The offsets are never removed if
//     that id was seen before the commit. Otherwise they go soon, or after that same time if the coordinator still has
//     its copy.
//
// Until then `describe` and exports show them, and a release writes them unless the coordinator refuses the topic.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "proxy/groups/common/step_context.h"
#include "proxy/groups/state/offset_table.h"

namespace dogear::groups {

// What a broker has just said of a topic, weighed against what brokers said before. One answer proves no deletion: a
// broker that has just started knows no topics, and one that is cut off still shows a topic's former id.
struct TopicState {
  std::optional<Uuid> id;                   // null if the broker calls the name unknown
  Timestamp first_seen = Timestamp::max();  // of that id
  std::optional<Timestamp> deleted_since;   // once every answer has called the name unknown for long enough

  bool lasting = false;  // the id has been known for at least the deletion time

  bool has(const Offset& offset) const { return id && offset.belongs_to(*id); }
};

// By name. A topic that dogear's own client may not see is absent.
using TopicStates = std::map<std::string, TopicState, std::less<>>;

// Remembers brokers' answers about topics, to tell a deletion from a broker that is behind.
class TopicTracker {
 public:
  using Answers = std::map<std::string, std::optional<Uuid>, std::less<>>;

  explicit TopicTracker(std::chrono::seconds deletion_time) : deletion_time_(deletion_time) {}

  TopicStates see(const std::set<std::string>& asked, const Answers& answers, Instant now, Timestamp wall_clock);

  // Time without answers does not count towards a deletion.
  void see_failure();

  void keep_only(const std::set<std::string>& names);

 private:
  struct Topic {
    std::map<Uuid, Timestamp> first_seen;
    std::optional<Instant> unknown_since;
  };

  std::chrono::seconds deletion_time_;
  std::map<std::string, Topic> topics_;
};

}  // namespace dogear::groups
