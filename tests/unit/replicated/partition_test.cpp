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
      if (const auto folding = machine.take_folding()) machine.folded(*folding, fold(folding->changes));
      machine.tick(now);
      const TopicActions actions = machine.actions();
      for (const auto& [tag, bytes] : actions.writes) {
        log.push_back(bytes);
        machine.delivered(tag, std::ssize(log) - 1, now);
      }
      start = actions.trim_before.value_or(start);
      Reading& reading = readings[&machine] = actions.reading.value_or(readings[&machine]);
      if (reading.pace == Pace::stopped) continue;
      for (reading.from = std::max(reading.from, start); reading.from < std::ssize(log); ++reading.from)
        machine.fetched(reading.from, log[reading.from], now);
    }
  }

  Phase take(Partition& machine) {
    machine.take(now);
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
  std::map<Partition*, Reading> readings;
  Partition ada{{.lease = 3500ms, .compaction_bytes = 1000}};
  Partition bob{{.lease = 1s}};
};

// A megabyte is live, and its compaction is about to begin.
struct LargeScene : Scene {
  LargeScene() {
    ada.allow_pieces(true);
    for (int i = 0; i < 100; ++i) state["large" + std::to_string(i)] = std::string(10'000, 'x');
    ada.send(change_of(state).bytes(), now);
    settle(ada);
  }

  // Gives how many bytes were written with the change.
  size_t commit(const std::string& value) {
    const size_t before = log.size();
    now += 100ms;
    ada.send(change_of({{"key", state["key"] = value}}).bytes(), now);
    settle(ada);
    size_t bytes = 0;
    for (size_t i = before; i < log.size(); ++i) bytes += log[i].size();
    return bytes;
  }

  State state;
};

}  // namespace

TEST_CASE_FIXTURE(Scene, "a follower counts the lease from when it read the last write, and has nothing to replay") {
  bob.follow(Pace::lazy, now);
  settle(bob);
  CHECK(state_of(*bob.take_update().value_or(Update{}).changes.at(0)) == State{{"key", "1"}});
  now += 3500ms;
  CHECK(take(bob) == Phase::waiting);
  CHECK(!bob.take_update());
  now += 150ms;
  settle(bob);
  CHECK(bob.phase() == Phase::serving);
}

TEST_CASE_FIXTURE(LargeScene,
                  "a large snapshot goes out in small pieces between changes, and is whole without the rest") {
  int commits = 0;
  for (; start == 0 && commits < 1000; ++commits) REQUIRE(commit(std::string(5000, 'a' + commits % 26)) < 50'000);
  CHECK(commits < 70);
  take(bob);
  CHECK(state_of(bob.records().bytes()) == state);
}

TEST_CASE_FIXTURE(LargeScene, "a follower keeps its state through a snapshot in pieces") {
  bob.follow(Pace::lazy, now);
  State copy;
  for (int commits = 0; start == 0; ++commits) {
    commit(std::string(50'000, static_cast<char>('a' + commits)));
    settle(bob);
    const Update update = bob.take_update().value_or(Update{});
    CHECK(update.from_start == (commits == 0));
    for (const auto& chunk : update.changes) copy = state_of(*chunk, std::move(copy));
  }
  CHECK(copy == state);
  CHECK(bob.records().size() == ada.records().size());
}

TEST_CASE_FIXTURE(LargeScene, "a snapshot waits while a broker throttles, but not for ever") {
  const std::string value(50'000, 'v');
  int commits = 0;
  for (; start == 0 && commits < 1000; ++commits) {
    ada.throttled(now);
    const size_t bytes = commit(value);
    if (commits < 70) REQUIRE(bytes < value.size() + 100);
  }
  CHECK(commits < 120);
}

TEST_CASE_FIXTURE(LargeScene, "beside the first release, a large snapshot is one batch") {
  ada.allow_pieces(false);
  CHECK(commit("2") > 1'000'000);
  CHECK(std::ranges::none_of(log, [](const std::string& record) { return record[1] > 4; }));
}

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
  CHECK(state_of(bob.records().bytes()) == State{{"key", "2"}});
}

TEST_CASE_FIXTURE(Scene, "the late write of the owner before costs its successor nothing") {
  ada.resign({}, now);
  settle(ada);
  REQUIRE(take(bob) == Phase::serving);
  log.push_back(encode(Write{.epoch = 0, .counter = 3}));
  now += 2s;
  settle(bob);
  CHECK(bob.ready());
  CHECK(bob.lease_end() > now);
}

TEST_CASE_FIXTURE(Scene, "an owner that a strange write disturbed does not wait for itself") {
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
  CHECK(state_of(bob.records().bytes()) == State{{"key", "1"}});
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
