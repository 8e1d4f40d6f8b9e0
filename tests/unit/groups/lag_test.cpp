// Burrow's rules, the warnings, and dating records.
#include "proxy/groups/lag/lag.h"

#include "tests/unit/groups/steered_group.h"
#include "tests/unit/property.h"

namespace dogear::groups {
namespace {

using std::chrono::milliseconds;

// One partition, looked at every five seconds.
struct WatchedGroup : ClassicReaders {
  TopicLogs logs{{"t", {topic_id, {{}}}}};
  LagJudge lag_judge;
  Retention retention{std::chrono::days{7}};
  int64_t start = 0;
  int64_t end = 1000;
  GroupLag last;

  void look(bool ends_are_read = true) {
    if (ends_are_read) logs["t"].partitions[0].see_ends(start, end, wall_clock);
    last = run([&](StepContext& step, Group& found) { return offsets_of(step, found, retention); });
    lag_judge.observe(last, logs, {wall_clock, 5s, wall_clock - 15s});
  }

  // In each round the log grows, and the group commits further on unless `read` is null.
  std::string_view rounds(int count, int64_t written, std::optional<int64_t> read) {
    for (int round = 0; round < count; ++round) {
      advance(5s);
      end += written;
      if (read) commit(std::max<int64_t>(offset(), 0) + *read);
      look();
    }
    return name_of(last.status);
  }

  std::string warnings() {
    look();
    std::string kinds;
    for (const GroupLag::Warning& one : last.warnings) kinds += one.kind;
    return kinds;
  }
};

TEST_CASE_FIXTURE(WatchedGroup, "a consumer that gains is OK, and has a time to catch up") {
  CHECK(rounds(10, 10, 30) == "OK");
  CHECK(last.lag == 800);
  CHECK(last.catch_up == 200s);
}

TEST_CASE_FIXTURE(WatchedGroup, "one that moves and never gains is WARN, until it gains once") {
  CHECK(rounds(2, 30, 10) == "OK");
  CHECK(rounds(8, 30, 10) == "WARN");
  CHECK(last.catch_up == std::nullopt);
  CHECK(rounds(1, 0, 10) == "OK");
  CHECK(rounds(8, 30, 10) == "OK");
  CHECK(rounds(1, 30, 10) == "WARN");
}

TEST_CASE_FIXTURE(WatchedGroup, "one that commits the same offset is STALL, unless it had no lag") {
  CHECK(rounds(1, 0, 1000) == "OK");
  CHECK(rounds(20, 0, 0) == "OK");
  CHECK(rounds(9, 1, 0) == "OK");
  CHECK(rounds(1, 1, 0) == "STALL");
}

TEST_CASE_FIXTURE(WatchedGroup, "one that is silent for longer than its window is STOP, and stays so") {
  CHECK(rounds(10, 0, 10) == "OK");
  CHECK(rounds(9, 0, std::nullopt) == "OK");
  CHECK(rounds(1, 0, std::nullopt) == "STOP");
  CHECK(last.catch_up == std::nullopt);
  CHECK(rounds(200, 0, std::nullopt) == "STOP");
  CHECK(rounds(1, 0, 10) == "OK");
}

TEST_CASE_FIXTURE(WatchedGroup, "silence on a quiet topic counts only from its next record") {
  rounds(1, 0, 1000);
  CHECK(rounds(200, 0, std::nullopt) == "OK");
  CHECK(rounds(1, 1, std::nullopt) == "OK");
  CHECK(rounds(4, 0, std::nullopt) == "STOP");
}

TEST_CASE_FIXTURE(WatchedGroup, "a rewind shows until the consumer is back where it was") {
  rounds(5, 0, 100);
  CHECK(rounds(1, 0, -200) == "REWIND");
  CHECK(rounds(1, 0, 100) == "REWIND");
  CHECK(rounds(1, 0, 100) == "OK");
}

TEST_CASE_FIXTURE(WatchedGroup, "an end that is older than 15 s gives no lag") {
  rounds(1, 0, 1);
  advance(15s);
  look(false);
  CHECK(last.lag == 999);
  advance(1ms);
  look(false);
  CHECK(last.lag == std::nullopt);
}

TEST_CASE_FIXTURE(WatchedGroup, "the start of the log is warned of as it nears, and once it has passed") {
  commit(50);
  CHECK(warnings().empty());  // nothing has been deleted
  commit(280);
  start = 200;
  CHECK(warnings().empty());
  start = 210;
  CHECK(warnings() == "near_log_start");
  start = 280;
  CHECK(warnings() == "near_log_start");
  start = 281;
  CHECK(warnings() == "behind_log_start");
  commit(start = end);
  CHECK(warnings().empty());
}

TEST_CASE_FIXTURE(WatchedGroup, "expiry is warned of a day ahead, or a quarter of a short retention") {
  commit(5);
  const Timestamp committed = wall_clock;
  retention.time = 4h;
  advance(3h);
  CHECK(warnings().empty());
  advance(1min);
  CHECK(warnings() == "expiring");
  CHECK(last.warnings.at(0).text == "offsets expire in 0 h 59 min");

  retention.time = std::chrono::days{7};
  advance(committed + std::chrono::days{6} - wall_clock);
  CHECK(warnings().empty());
  advance(1min);
  CHECK(warnings() == "expiring");
  CHECK(last.expires == committed + std::chrono::days{7});
  retention.time.reset();
  CHECK(warnings().empty());
  CHECK(last.expires == std::nullopt);
}

TEST_CASE_FIXTURE(WatchedGroup, "a group that has moved on keeps its own last age, and never takes another group's") {
  PartitionLog& log = logs["t"].partitions[0];
  const auto date = [&](int64_t record, milliseconds age) {
    log.take_answer(1, record, (wall_clock - age).time_since_epoch().count());
    REQUIRE(log.next_question(record, wall_clock) == std::nullopt);
  };
  rounds(1, 0, 500);
  date(3, 9h);
  look();
  CHECK(last.age == std::nullopt);
  date(500, 1h);
  rounds(1, 0, 10);
  CHECK(last.age == 1h + 5s);
}

TEST_CASE_FIXTURE(WatchedGroup, "markers are not unread work, though they count in the lag") {
  rounds(1, 0, 999);
  logs["t"].partitions[0].take_readable(999, 1000, false, wall_clock);
  SUBCASE("for one that is silent") { CHECK(rounds(20, 0, std::nullopt) == "OK"); }
  SUBCASE("for one that commits again and again") { CHECK(rounds(20, 0, 0) == "OK"); }
  CHECK(last.lag == 1);
  CHECK(last.age == 0ms);
  start = end;
  CHECK(warnings().empty());
  CHECK(rounds(1, 2, std::nullopt) == "OK");
  CHECK(rounds(12, 0, std::nullopt) == "STOP");
}

TEST_CASE_FIXTURE(WatchedGroup, "the last offset before an emptied log was a marker, unless a record was seen there") {
  start = end;
  CHECK(rounds(1, 0, 999) == "OK");
  CHECK(rounds(20, 0, std::nullopt) == "OK");
  CHECK(warnings().empty());
  logs["t"].partitions[0].take_readable(999, 999, true, wall_clock);
  CHECK(warnings() == "behind_log_start");
}

TEST_CASE_FIXTURE(WatchedGroup, "one that keeps up with a busy transactional topic is OK") {
  rounds(1, 0, 999);
  CHECK(rounds(15, 10, 10) == "OK");
  CHECK(rounds(1, 11, 10) == "OK");
}

TEST_CASE_FIXTURE(WatchedGroup, "an operator's change is no commit") {
  CHECK(rounds(10, 0, 10) == "OK");
  advance(1s);
  seek(0, 900);
  SUBCASE("forwards") {}
  SUBCASE("and back") {
    look();
    advance(1s);
    seek(0, 100);
  }
  CHECK(rounds(1, 5, std::nullopt) == "STOP");
  CHECK(last.catch_up == std::nullopt);
  CHECK(rounds(1, 5, 10) == "OK");
}

TEST_CASE_FIXTURE(WatchedGroup, "running members get their usual time to commit after it") {
  ada.request.session_timeout = 30min;
  stabilize({&ada});
  for (int64_t offset = 10; offset <= 100; offset += 10) {
    after_commit(ada, 0, offset);
    rounds(1, 0, std::nullopt);
  }
  seek(0, 50);
  CHECK(rounds(9, 0, std::nullopt) == "REWIND");
  CHECK(rounds(1, 0, std::nullopt) == "STOP");
}

TEST_CASE_FIXTURE(WatchedGroup, "a member that never commits is not OK once it has had something to read") {
  ada.request.session_timeout = 30min;
  stabilize({&ada});
  CHECK(rounds(10, 0, std::nullopt) == "OK");  // it may have started at the end
  SUBCASE("that has come since") { CHECK(rounds(1, 1, std::nullopt) == "OK"); }
  SUBCASE("from the beginning") {
    run([](StepContext& step, Group& found) { found.write_start(step, "t", {topic_id, 4, {0}}); });
  }
  CHECK(rounds(4, 0, std::nullopt) == "WARN");
  CHECK(warnings() == "no_commit");
  after_commit(ada, 1, 5);
  CHECK(rounds(1, 0, std::nullopt) == "STOP");
}

TEST_CASE_FIXTURE(WatchedGroup, "an offset is past the end only by an end that was read after it") {
  rounds(1, 0, 10);
  advance(1s);
  commit(1010);
  look(false);
  CHECK(last.topics.at(0).partitions.at(0).end == 1010);
  CHECK(last.warnings.empty());
  advance(1s);
  commit(1020);
  CHECK(warnings() == "past_log_end");
  CHECK(last.topics.at(0).partitions.at(0).end == 1000);
  end = 1020;
  CHECK(warnings().empty());
}

TEST_CASE_FIXTURE(WatchedGroup, "the time until retention deletes unread records") {
  rounds(1, 0, 1000);
  SUBCASE("by their age") {
    logs["t"].retention.time = 4min;
    rounds(1, 1, std::nullopt);
    rounds(12, 0, std::nullopt);
    CHECK(last.retention_left == 4min - *last.age);
    CHECK(warnings().empty());
    rounds(24, 0, std::nullopt);
  }
  SUBCASE("by the pace of the log's start") {
    logs["t"].retention.by_size = true;
    for (; start < 500; start += 10) rounds(1, 1, std::nullopt);
    start -= 10;
    CHECK(last.retention_left == 255s);
    CHECK(warnings().empty());
    logs["t"].partitions[0].take_answer(1, 1000, (wall_clock - 20min).time_since_epoch().count());
    REQUIRE(logs["t"].partitions[0].next_question(1000, wall_clock) == std::nullopt);
  }
  CHECK(warnings() == "near_retention");
  rounds(1, 0, end - 1000);
  CHECK(last.retention_left == std::nullopt);
}

TEST_CASE("whatever the order of answers, only offsets without a record are passed over, and all that were answered") {
  CHECK(testing::holds(
      "stretches", [](const std::vector<bool>& has_record, const std::vector<std::pair<uint8_t, uint8_t>>& fetches) {
        const int64_t end = std::ssize(has_record);
        const auto truth = [&](int64_t from, int64_t most) {
          while (from < std::min(end, most) && !has_record[from]) ++from;
          return from;
        };
        PartitionLog log;
        for (const auto& [place, size] : fetches) {
          const int64_t from = place % (end + 1);
          const int64_t to = truth(from, from + size % 4);
          log.take_readable(from, to, to < std::min<int64_t>(end, from + size % 4), {});
          RC_ASSERT(log.next_readable(from) >= to);
        }
        for (int64_t offset = 0; offset < end; ++offset) {
          RC_ASSERT(log.next_readable(offset) <= truth(offset, end));
          RC_ASSERT(log.readable_asked(offset).has_value() || has_record[log.next_readable(offset)]);
        }
      }));
}

TEST_CASE("each partition is judged by its own commits, in whichever order they began") {
  TopicLogs logs;
  logs["t"].partitions.resize(3);
  LagJudge lag_judge;
  GroupLag group;
  for (int64_t round = 1; round <= 15; ++round) {
    const Timestamp now = Timestamp{std::chrono::days{20'000}} + round * 5s;
    for (PartitionLog& log : logs["t"].partitions) log.see_ends(0, 1000 + 20 * round, now);
    group = {};
    group.local = true;
    std::vector<PartitionLag>& partitions = group.topics.emplace_back("t").partitions;
    if (round > 5) partitions.push_back({{}, 0, 7, now});
    partitions.push_back({{}, 1, 10 * round, now});
    if (round > 2) partitions.push_back({{}, 2, 30 * round, now});
    lag_judge.observe(group, logs, {now, 5s, now - 15s});
  }
  const std::vector<PartitionLag>& judged = group.topics.at(0).partitions;
  CHECK(name_of(judged.at(0).status) == "STALL");
  CHECK(name_of(judged.at(1).status) == "WARN");
  CHECK(name_of(judged.at(2).status) == "OK");
  CHECK(judged.at(2).catch_up == 425s);
}

TEST_CASE("a record is dated by a few questions, also in a batch of equal times and before the log's start") {
  const Timestamp now{std::chrono::days{20'000}};
  constexpr int64_t first = 100;
  std::vector<int64_t> times;  // from `first` on: a batch of ten each minute
  times.reserve(10'000);
  for (int64_t i = 0; i < 10'000; ++i) times.push_back((now - 1000min + i / 10 * 1min).time_since_epoch().count());

  for (const int64_t offset : {3, 100, 105, 5000, 5007, 10'099}) {
    CAPTURE(offset);
    PartitionLog log;
    log.see_ends(first, first + std::ssize(times), now);
    int asked = 0;
    for (auto time = log.next_question(offset, now); time; time = log.next_question(offset, now)) {
      REQUIRE(++asked < 30);
      const auto found = std::ranges::lower_bound(times, *time);
      found == times.end() ? log.take_answer(*time, -1, -1)
                           : log.take_answer(*time, first + (found - times.begin()), *found);
    }
    const Timestamp truth{milliseconds{times[std::max<int64_t>(offset - first, 0)]}};
    const std::optional<Timestamp> dated = log.time_of(offset, offset);
    REQUIRE(dated.has_value());
    CHECK(*dated <= truth);
    CHECK(truth - *dated <= (now - truth) / 200);
  }
}

}  // namespace
}  // namespace dogear::groups
