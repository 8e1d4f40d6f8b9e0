#include "proxy/groups/offsets/topic_tracker.h"

#include <algorithm>

namespace dogear::groups {
namespace {

constexpr size_t max_ids_of_a_name = 64;

}  // namespace

TopicStates TopicTracker::see(const std::set<std::string>& asked, const Answers& answers, Instant now,
                              Timestamp wall_clock) {
  TopicStates states;
  for (const std::string& name : asked) {
    Topic& topic = topics_[name];
    const auto answer = answers.find(name);
    if (answer == answers.end() || answer->second) topic.unknown_since.reset();
    if (answer == answers.end()) continue;
    if (!answer->second) {
      if (!topic.unknown_since) topic.unknown_since = now;
      TopicState& state = states[name];
      if (now - *topic.unknown_since >= deletion_time_) state.deleted_since = wall_clock - deletion_time_;
      continue;
    }
    auto& ids = topic.first_seen;
    const Timestamp first_seen = ids.try_emplace(*answer->second, wall_clock).first->second;
    states[name] = {
        .id = answer->second, .first_seen = first_seen, .lasting = wall_clock - first_seen >= deletion_time_};
    if (ids.size() > max_ids_of_a_name)
      ids.erase(std::ranges::min_element(ids, {}, [](const auto& one) { return one.second; }));
  }
  return states;
}

void TopicTracker::see_failure() {
  for (auto& [name, topic] : topics_) topic.unknown_since.reset();
}

void TopicTracker::keep_only(const std::set<std::string>& names) {
  std::erase_if(topics_, [&](const auto& one) { return !names.contains(one.first); });
}

}  // namespace dogear::groups
