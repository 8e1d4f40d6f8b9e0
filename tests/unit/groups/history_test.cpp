// The history of a group's offsets, undo, and retention rules.
#include <random>

#include "proxy/groups/control/resets.h"
#include "proxy/groups/membership/pause_and_fence.h"
#include "tests/unit/groups/scenario.h"

namespace dogear::groups {
namespace {

using std::chrono::days;
using std::chrono::milliseconds;

struct OperatedGroup : LocalGroup {
  using Positions = std::map<int32_t, int64_t>;

  OperatedGroup() { keep("*", Policy::for_ever); }

  void keep(const std::string& pattern, std::optional<int64_t> time) {
    run_on_coordinator([&](StepContext& step, PartitionGroups& coordinator) {
      coordinator.change_policy(
          step, {time ? PolicyChange::Kind::set : PolicyChange::Kind::remove_retention, {pattern, time}});
    });
  }

  void reset(int32_t partition, int64_t to, History::Kind kind = History::Kind::reset, int64_t batch = 0) {
    run([&](StepContext& step, Group& found) {
      HistoryEntryBuilder event(kind, "an operator");
      event.head().batch = batch;
      apply_changes(step, found, std::move(event),
                    *plan_changes(found.offsets, {{"t", topic_id, partition, OffsetChange::Kind::set, to}}));
    });
  }

  // One record further at each step.
  void consume(milliseconds time, milliseconds step) {
    for (; time > 0ms; time -= step) {
      commit(offset() + 1);
      advance(step);
    }
  }

  std::optional<Positions> at(Timestamp time) {
    const auto places = group().history.places_at(time, group().offsets);
    if (!places) return std::nullopt;
    Positions positions;
    for (const auto& [where, place] : *places) positions[where.second] = place.offset;
    return positions;
  }

  size_t entries() { return group().history.entries().size(); }

  size_t bytes() {
    size_t counted = 0;
    run_on_coordinator([&](StepContext&, PartitionGroups& coordinator) { counted = coordinator.history_bytes(); });
    return counted;
  }
};

TEST_CASE_FIXTURE(OperatedGroup, "samples get coarser with age, and end after seven days") {
  consume(days{8}, 5min);
  consume(1h, 1s);
  const auto seconds_lost = [&](milliseconds age) { return offset() - at(wall_clock - age)->at(0) - age / 1s; };
  CHECK(seconds_lost(1min) <= 10);
  CHECK(seconds_lost(50min) <= 50 * 60 / 24 + 10);

  const int64_t six_days_ago = offset() - 3600 - (days{6} - 1h) / 5min;
  CHECK(at(wall_clock - days{6})->at(0) <= six_days_ago + 1);
  CHECK(at(wall_clock - days{6})->at(0) >= six_days_ago - 6h / 5min);
  CHECK(at(wall_clock - days{7}).has_value());
  CHECK_FALSE(at(wall_clock - days{7} - 12h).has_value());
  CHECK(entries() < 400);
}

TEST_CASE_FIXTURE(OperatedGroup, "the state before a reset stays exact however old it gets") {
  consume(10min, 1s);
  const Timestamp before = wall_clock - 1ms;
  const int64_t was = offset();
  reset(0, 3);
  consume(days{3}, 10min);
  restart();
  CHECK(at(before) == Positions{{0, was}});
  CHECK(at(before + 1ms)->at(0) <= 4);
}

TEST_CASE_FIXTURE(OperatedGroup, "the history keeps to its room, and still has the way back from the last reset") {
  settings.history_bytes = 4000;
  consume(1min, 1s);
  reset(0, 3);
  const std::optional<int64_t> mistake = group().history.undoable();
  REQUIRE(mistake.has_value());
  for (int hour = 0; hour < 24; ++hour) {
    consume(1h, 20s);
    REQUIRE(bytes() <= settings.history_bytes);
  }
  CHECK(at(wall_clock - 1h).has_value());

  settings.history_bytes = 0;
  advance(2min);
  restart();
  REQUIRE(entries() == 1);
  CHECK(group().history.undoable() == mistake);
  CHECK(changes_to_undo(group().history.entries().at(*mistake).read()).at(0).value == 59);
}

TEST_CASE("a moment is never recalled as later than the group then was") {
  for (uint32_t seed = 1; seed <= 20; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    OperatedGroup group;
    if (seed % 2 == 0) group.settings.history_bytes = 20'000;
    OperatedGroup::Positions now;
    std::map<Timestamp, OperatedGroup::Positions> truth;
    for (int step = 0; step < 400; ++step) {
      const auto partition = static_cast<int32_t>(below(3));
      const int64_t choice = below(100);
      if (choice < 80) {
        group.commit(now[partition] += below(50), "t", partition);
      } else if (choice < 87) {
        group.commit(now[partition] = below(500), "t", partition);
      } else if (choice < 93) {
        group.reset(partition, now[partition] = below(500));
      } else if (choice < 98) {
        group.delete_offset("t", partition);
        now.erase(partition);
      } else {
        group.restart();
      }
      truth[group.wall_clock] = now;
      group.advance(milliseconds{below(int64_t{1} << below(22))});
    }

    size_t recalled = 0;
    for (const auto& [time, then] : truth) {
      for (const auto& [partition, offset] : group.at(time).value_or(OperatedGroup::Positions{})) {
        ++recalled;
        REQUIRE(then.contains(partition));
        REQUIRE(offset <= then.at(partition));
      }
    }
    CHECK(recalled > 100);
    CHECK(group.at(group.wall_clock) == now);
  }
}

TEST_CASE_FIXTURE(OperatedGroup, "taking back an import touches only its own batch, once") {
  const auto take_back = [&](int64_t batch) {
    run([&](StepContext& step, Group& found) { take_back_import(step, found, batch); });
    return offset();
  };
  commit(1);
  reset(0, 5, History::Kind::import, 77);
  reset(0, 9, History::Kind::import, 88);
  CHECK(take_back(77) == 9);
  CHECK(take_back(88) == 5);
  CHECK(take_back(88) == 5);
}

TEST_CASE_FIXTURE(OperatedGroup, "a group's own rule wins, then the longest pattern, then the brokers' setting") {
  const auto retention = [&] {
    Retention found;
    run_on_coordinator(
        [&](StepContext&, PartitionGroups& coordinator) { found = coordinator.policies().retention_of(id, settings); });
    return found.time;
  };
  CHECK(retention() == std::nullopt);
  keep("g*", 2000);
  keep("other-*", 9000);
  CHECK(retention() == 2s);
  keep("g", 1000);
  restart();
  CHECK(retention() == 1s);
  for (const char* pattern : {"g", "g*", "*"}) keep(pattern, std::nullopt);
  CHECK(retention() == days{7});
}

TEST_CASE_FIXTURE(OperatedGroup, "offsets expire by their rule, and the history records it") {
  commit(5);
  const Timestamp committed = wall_clock;
  advance(days{10});
  CHECK(offset() == 5);
  keep("g", milliseconds{days{11}}.count());
  advance(days{1} - 1min);
  CHECK(offset() == 5);
  advance(12min);
  CHECK(offset() == -1);
  CHECK(group().history.entries().rbegin()->second.head.kind() == History::Kind::expiry);
  advance(1h);
  CHECK(at(committed + days{10}) == Positions{{0, 5}});
}

TEST_CASE_FIXTURE(OperatedGroup, "a paused group's offsets do not expire") {
  keep("g", 60'000);
  stabilize({&ada});
  commit(ada, 5);
  run([](StepContext& step, Group& found) { set_paused(step, found, true); });
  advance(1h);
  CHECK(offset() == 5);
  run([](StepContext& step, Group& found) { set_paused(step, found, false); });
  advance(2min);
  CHECK(offset() == -1);
}

}  // namespace
}  // namespace dogear::groups
