#include "proxy/coordinator/event_log.h"

#include <doctest/doctest.h>

namespace dogear::coordinator {
namespace {

constexpr size_t tenth = EventLog::max_bytes / 10;

TEST_CASE("a long event log keeps its newest entries, and counts the others") {
  EventLog event_log(real_environment());
  const GroupId group{"busy"};
  for (size_t count = 0; count < EventLog::max_of_a_group + 2; ++count) event_log.add(group, {});

  const EventLog::Events events = event_log.read(group, 0);
  CHECK(events.entries.size() == EventLog::max_of_a_group);
  CHECK(events.entries.front().number == 3);
  CHECK(events.dropped == 2);
}

TEST_CASE("a full event log makes room by forgetting the group that has been quiet longest") {
  EventLog event_log(real_environment());
  const auto add = [&](const std::string& group, size_t bytes) {
    event_log.add(GroupId{group}, {.text = std::string(bytes, 'x')});
  };
  const auto kept = [&](const std::string& group) { return event_log.read(GroupId{group}, 0).entries.size(); };
  for (int group = 0; group < 9; ++group) add(std::to_string(group), tenth);
  add("0", 1);

  add("new", tenth);

  CHECK(kept("new") == 1);
  CHECK(kept("0") == 2);
  CHECK(kept("1") == 0);
  CHECK(kept("2") == 1);
}

}  // namespace
}  // namespace dogear::coordinator
