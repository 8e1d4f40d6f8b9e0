#include "proxy/groups/offsets/topic_tracker.h"

#include "tests/unit/groups/scenario.h"

namespace dogear::groups {
namespace {

// Has offset 42 in topic "t".
struct TrackedGroup : LocalGroup {
  TopicTracker tracker{5min};

  TrackedGroup() { commit(42); }

  // A broker gives this answer every 15 s.
  void hear_for(std::chrono::seconds time, const TopicTracker::Answers& answers) {
    for (; time > 0s; time -= 15s) {
      advance(15s);
      const TopicStates states = tracker.see({"t"}, answers, now, wall_clock);
      run([&](StepContext& step, Group& found) { remove_orphans(step, found, states, step.wall_clock); });
    }
  }

  bool has_offset() { return !group().offsets.empty(); }

  void commit_to_recreated_topic() {
    OffsetCommitRequest request = commit_request(7);
    request.topics[0].id = recreated_topic_id;
    REQUIRE(commit(request) == Error::none);
  }
};

TEST_CASE_FIXTURE(TrackedGroup, "an offset goes once its topic has been called unknown for minutes on end") {
  hear_for(4min, {{"t", std::nullopt}});
  CHECK(has_offset());
  SUBCASE("a broker knows it") { hear_for(15s, {{"t", topic_id}}); }
  SUBCASE("it may not be seen") { hear_for(1h, {}); }
  SUBCASE("no broker answers") { tracker.see_failure(); }
  SUBCASE("a broker takes a commit for it") { commit(43); }
  hear_for(4min, {{"t", std::nullopt}});
  CHECK(has_offset());
  hear_for(2min, {{"t", std::nullopt}});
  CHECK(!has_offset());
}

TEST_CASE_FIXTURE(TrackedGroup, "an offset goes when its topic has an id that was never seen before") {
  const TopicStates states = tracker.see({"t"}, {{"t", recreated_topic_id}}, now, wall_clock);
  run([&](StepContext& step, Group& found) { remove_orphans(step, found, states, step.wall_clock); });
  CHECK(has_offset());
  hear_for(15s, {{"t", recreated_topic_id}});
  CHECK(!has_offset());
}

TEST_CASE_FIXTURE(TrackedGroup, "a broker that still shows a topic's former id removes nothing") {
  hear_for(1min, {{"t", topic_id}});
  advance(1s);
  commit_to_recreated_topic();
  SUBCASE("while dogear remembers that id") {}
  SUBCASE("after a restart") {
    restart();
    tracker = TopicTracker(5min);
  }
  hear_for(1h, {{"t", topic_id}});
  CHECK(has_offset());
}

}  // namespace
}  // namespace dogear::groups
