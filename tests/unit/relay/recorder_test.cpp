#include "proxy/shards/recorder.h"

#include <doctest/doctest.h>

namespace dogear::shards {
namespace {

constexpr size_t tenth = Recorder::most_bytes / 10;

TEST_CASE("a long record keeps its newest entries, and counts the others") {
  Recorder recorder;
  const GroupId group{"busy"};
  for (size_t count = 0; count < Recorder::most_of_a_group + 2; ++count) recorder.add(group, {});

  const Recorder::Record record = recorder.read(group, 0);
  CHECK(record.entries.size() == Recorder::most_of_a_group);
  CHECK(record.entries.front().number == 3);
  CHECK(record.dropped == 2);
}

TEST_CASE("a full recorder makes room by forgetting the group that has been quiet longest") {
  Recorder recorder;
  const auto add = [&](const std::string& group, size_t bytes) {
    recorder.add(GroupId{group}, {.text = std::string(bytes, 'x')});
  };
  const auto kept = [&](const std::string& group) { return recorder.read(GroupId{group}, 0).entries.size(); };
  for (int group = 0; group < 9; ++group) add(std::to_string(group), tenth);
  add("0", 1);

  add("new", tenth);

  CHECK(kept("new") == 1);
  CHECK(kept("0") == 2);
  CHECK(kept("1") == 0);
  CHECK(kept("2") == 1);
}

}  // namespace
}  // namespace dogear::shards
