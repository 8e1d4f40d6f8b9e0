// Where a group starts, foreign commits, and which commits count as resets.
#include "proxy/groups/commits/foreign_commits.h"
#include "proxy/groups/lag/lag.h"
#include "proxy/groups/starts/start_rules.h"
#include "tests/unit/groups/steered_group.h"

namespace dogear::groups {
namespace {

struct GuardedGroup : ReadingGroup {
  using Starts = std::vector<int64_t>;

  void set_policy(Policies::Setting setting, int64_t value) {
    Policy policy{"*"};
    policy.*setting = value;
    run_on_coordinator(
        [&](StepContext& step, PartitionGroups& all) { all.change_policy(step, {PolicyChange::Kind::set, policy}); });
  }

  // A member fetches offsets while the topic has that many partitions, each with offsets 10 to 50.
  std::vector<Skipped> fetch_with(int32_t partitions) {
    return run([&](StepContext& step, Group& found) {
      const TopicSize topic{"t", topic_id, partitions};
      std::map<int32_t, LogPlaces> logs;
      for (const int32_t index : unstarted_partitions(step, found, topic)) logs[index] = {10, 50, 30};
      return start_partitions(step, found, topic, logs, true);
    });
  }

  Starts starts(int32_t partitions) {
    fetch_with(partitions);
    Starts all;
    for (int32_t index = 0; index < partitions; ++index) all.push_back(offset("t", index));
    return all;
  }

  std::string warnings() {
    std::string kinds;
    for (const auto& one : run([](StepContext& step, Group& found) { return offsets_of(step, found, {}); }).warnings)
      kinds += one.kind;
    return kinds;
  }

  std::string events() {
    std::string kinds;
    for (const auto& [number, entry] : group().history.entries()) {
      if (entry.head.kind() != History::Kind::sample) kinds += std::string(name_of(entry.head.kind())) + " ";
    }
    return kinds;
  }

  void commit_as(const Caller& caller, int64_t offset) {
    advance(1s);
    OffsetCommitResponse response{.topics = {{.partitions = {{}}}}};
    run([&](StepContext& step, Group& found) {
      step.caller = caller;
      groups::commit(step, found, commit_request(offset), 9, response);
    });
    REQUIRE(response.topics[0].partitions[0].error == Error::none);
  }
};

TEST_CASE_FIXTURE(GuardedGroup,
                  "only partitions that come after the group began are new, even if the old have no offset") {
  set_policy(&Policy::new_partitions, Policy::earliest);
  CHECK(starts(2) == Starts{-1, -1});
  after_commit(ada, 0, 20);
  compact_and_reverse_log();
  restart();
  CHECK(starts(4) == Starts{20, -1, 10, 10});
  CHECK(events() == "start ");
}

TEST_CASE_FIXTURE(GuardedGroup, "a group with offsets from before dogear has had the partitions up to its last") {
  after_commit(bob, 1, 20);
  set_policy(&Policy::new_partitions, Policy::earliest);
  CHECK(starts(3) == Starts{-1, 20, 10});
}

TEST_CASE_FIXTURE(GuardedGroup,
                  "the start policy fills the gaps once, and then takes a new partition from its beginning") {
  after_commit(bob, 1, 20);
  after_commit(ada, 2, 21);
  for (const auto& [policy, first] :
       std::map<int64_t, int64_t>{{Policy::earliest, 10}, {Policy::latest, 50}, {1234, 30}}) {
    run([](StepContext& step, Group& found) { remove_offsets(step, found, "t", {0}); });
    set_policy(&Policy::start, policy);
    CHECK(starts(3) == Starts{first, 20, 21});
  }
  set_policy(&Policy::start, Policy::latest);
  CHECK(starts(4) == Starts{30, 20, 21, 10});
  CHECK(group().history.undoable() == std::nullopt);
}

TEST_CASE_FIXTURE(GuardedGroup,
                  "partitions that a first reset left out are not new, and all of a topic made anew are") {
  after_commit(ada, 0, 20);
  run([&](StepContext& step, Group& found) { note_first_offsets(step, found, {"t", topic_id, 3}); });
  set_policy(&Policy::new_partitions, Policy::earliest);
  CHECK(starts(4) == Starts{20, -1, -1, 10});
  const auto unstarted =
      run([&](StepContext& step, Group& found) { return unstarted_partitions(step, found, {"t", Uuid{{9, 9}}, 2}); });
  CHECK(unstarted == std::vector{0, 1});
}

TEST_CASE_FIXTURE(GuardedGroup, "a monitor's fetch starts nothing") {
  const auto may_start = [&](const std::string& topic, bool is_tool = false) {
    return run([&](StepContext& step, Group& found) {
      step.caller.is_tool = is_tool;
      return may_start_on(step, found, topic);
    });
  };
  set_policy(&Policy::start, Policy::latest);
  CHECK(may_start("t"));
  CHECK(!may_start("u"));
  after_commit(ada, 0, 5);
  advance(1min);
  CHECK(may_start("t"));
  CHECK(!may_start("t", true));
  CHECK(!may_start("u"));
}

TEST_CASE_FIXTURE(GuardedGroup,
                  "without a policy, a new partition's records are warned of unless its consumer reads them") {
  using enum ChosenStart::Place;
  CHECK(fetch_with(3).empty());
  const std::vector<Skipped> would_skip = fetch_with(4);
  REQUIRE(would_skip.size() == 1);
  CHECK(offset("t", 3) == -1);
  const auto choose = [&](ChosenStart::Place place) {
    run([&](StepContext& step, Group& found) { note_chosen_starts(step, found, "t", {{3, place, would_skip[0]}}); });
    restart();
    return warnings();
  };
  SUBCASE("from the beginning") { CHECK(choose(earliest).empty()); }
  SUBCASE("as a commit among them shows") {
    after_commit(bob, 3, 12);
    CHECK(choose(unknown).empty());
  }
  SUBCASE("for a day") {
    after_commit(bob, 3, 50);
    CHECK(choose(unknown) == "maybe_skipped_records");
    advance(skipped_memory + 1s);
  }
  SUBCASE("until a reset") {
    CHECK(choose(latest) == "skipped_records");
    seek(0, 10);
    CHECK(warnings() == "skipped_records");
    seek(3, 10);
  }
  CHECK(warnings().empty());
}

TEST_CASE_FIXTURE(GuardedGroup, "a foreign commit is taken as on Kafka, recorded, or ignored") {
  after_commit(bob, 1, 100);
  CHECK(after_commit(ada, 1, 110) == 110);
  set_policy(&Policy::foreign_commits, Policy::record);
  CHECK(after_commit(ada, 1, 50) == 50);
  CHECK(events() == "foreign rewind ");
  set_policy(&Policy::foreign_commits, Policy::ignore);
  CHECK(after_commit(ada, 1, 40) == 50);
  CHECK(after_commit(ada, 1, 50) == 50);
  CHECK(after_commit(ada, 0, 40) == 40);
  CHECK(events() == "foreign rewind ignored ");
  CHECK(counts().foreign_commits == 2);
  for (int offset = 0; offset < 40; ++offset) after_commit(ada, 1, offset);
  CHECK(std::ranges::count(events(), ' ') == 11);

  const auto is_taken = [&](const Consumer& one) {
    const TxnOffsetCommitRequest request{
        .group = id, .generation = 1, .member = one.request.member, .topics = {{"t", topic_id, {{1, 7}}}}};
    const TxnOffsetCommitResponse response{.topics = {{.partitions = {{}}}}};
    return run([&](StepContext& step, Group& found) { return handle_foreign_entries(step, found, request, response); });
  };
  CHECK(!is_taken(ada));
  CHECK(is_taken(bob));
}

TEST_CASE_FIXTURE(GuardedGroup, "a member's last commit of a rebalance is its own, even after its join") {
  set_policy(&Policy::foreign_commits, Policy::ignore);
  join(cyd);
  join(bob);
  CHECK(after_commit(bob.request.member, 1, 1, 70) == 70);
}

TEST_CASE_FIXTURE(GuardedGroup, "each reset by a tool is in the history, and a consumer's progress is not") {
  after_commit(ada, 0, 10);
  advance(1min);
  commit_as({.is_first_commit = true}, 20);
  commit_as({.is_first_commit = true}, 30);
  CHECK(events() == "reset reset ");
  commit_as({}, 40);
  commit_as({.is_first_commit = true}, 50);
  CHECK(events() == "reset reset ");
  commit_as({.is_tool = true}, 60);
  const std::optional<int64_t> last = group().history.undoable();
  commit_as({.is_tool = true}, 60);
  seek(0, 60);
  CHECK(events() == "reset reset reset unchanged unchanged ");
  CHECK(group().history.undoable() == last);
}

}  // namespace
}  // namespace dogear::groups
