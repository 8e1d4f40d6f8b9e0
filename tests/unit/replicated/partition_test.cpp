// What the simulation does not show: how long things take, and what is refused.
#include "storage/replicated/partition.h"

#include <doctest/doctest.h>

#include "tests/unit/replicated/records.h"

namespace dogear::testing {

using namespace std::chrono_literals;
using namespace storage::replicated;
using Phase = Partition::Phase;

namespace {

// A topic that does everything at once.
struct Scene {
  void settle(Partition& machine) {
    for (int round = 0; round < 5; ++round) {
      if (machine.phase() == Phase::loading) machine.loaded();
      machine.tick(now);
      const TopicActions actions = machine.actions();
      for (const auto& [tag, bytes] : actions.writes) {
        log.push_back(bytes);
        machine.delivered(tag, std::ssize(log) - 1, now);
      }
      start = actions.trim_before.value_or(start);
      if (actions.reading != true) continue;
      for (int64_t offset = start; offset < std::ssize(log); ++offset) machine.fetched(offset, log[offset], now);
    }
  }

  Phase take(Partition& machine) {
    machine.take();
    settle(machine);
    return machine.phase();
  }

  Scene() {
    REQUIRE(take(ada) == Phase::serving);
    ada.send(change_of({{"key", "1"}}).bytes(), now);
    settle(ada);
  }

  BootInstant now{1s};
  std::vector<std::string> log;
  int64_t start = 0;
  Partition ada{{.compaction_bytes = 1000}};
  Partition bob{{.lease = 1s}};
};

}  // namespace

TEST_CASE_FIXTURE(Scene, "a new owner waits for the old owner's lease, not for its own") {
  CHECK(take(bob) == Phase::waiting);
  now += 3500ms;
  settle(bob);
  CHECK(bob.phase() == Phase::waiting);
  now += 150ms;
  settle(bob);
  CHECK(bob.phase() == Phase::serving);
}

TEST_CASE_FIXTURE(Scene, "nobody waits after a resignation, which carries the last changes") {
  ada.resign(change_of({{"key", "2"}}).bytes(), now);
  settle(ada);
  CHECK(take(bob) == Phase::serving);
  CHECK(state_of(bob.records()) == State{{"key", "2"}});
}

TEST_CASE_FIXTURE(Scene, "an owner that a stale write disturbed does not wait for itself") {
  log.push_back(encode(Write{.epoch = 77, .counter = 1}));
  now += 1s;
  settle(ada);
  CHECK(ada.end() == Partition::End::lost);
  CHECK(take(ada) == Phase::serving);
}

TEST_CASE_FIXTURE(Scene, "renewals alone do not make a partition grow") {
  for (int i = 0; i < 200; ++i) {
    now += 1s;
    settle(ada);
    REQUIRE(std::ssize(log) - start < 20);
  }
  CHECK(start > 100);
  take(bob);
  CHECK(state_of(bob.records()) == State{{"key", "1"}});
}

TEST_CASE_FIXTURE(Scene, "a partition is refused if somebody else deleted its first records") {
  start = 2;
  take(bob);
  CHECK(take(bob) == Phase::idle);
  CHECK(bob.end() == Partition::End::refused);
  CHECK(bob.reason() == "its records before offset 2 were deleted, and not by dogear");
}

TEST_CASE_FIXTURE(Scene, "a record of a newer release is not skipped") {
  log.emplace_back("\x02\x01");
  take(bob);
  CHECK(bob.end() == Partition::End::refused);
  CHECK(bob.reason().starts_with("a record has format version 2"));
}

TEST_CASE_FIXTURE(Scene, "an owner notices that the topic has gone backwards") {
  log.clear();
  now += 1s;
  settle(ada);
  take(ada);
  CHECK(ada.end() == Partition::End::rewound);
}

}  // namespace dogear::testing
