#include "proxy/groups/membership/pause_and_fence.h"
#include "tests/unit/groups/consumer_scenario.h"

namespace dogear::groups {

TEST_CASE_FIXTURE(SharedGroup, "a silent member loses its partitions when its session ends, and no sooner") {
  keep_beating({&amy}, 44s);
  CHECK(amy.owned.size() == 2);
  keep_beating({&amy}, 2s);
  CHECK(amy.owned.size() == 4);
  CHECK(beat(ben) == Error::unknown_member_id);
}

TEST_CASE_FIXTURE(ConsumerScenario, "a member that does not revoke is removed at its rebalance timeout") {
  REQUIRE(beat(amy) == Error::none);
  amy.revokes = false;
  keep_beating({&ben, &amy}, 19s);
  CHECK(amy.assigned.size() == 2);
  CHECK(ben.owned.empty());
  advance(2s);
  CHECK(beat(amy) == Error::unknown_member_id);
  beat(ben);
  CHECK(ben.owned.size() == 4);
}

TEST_CASE_FIXTURE(SharedGroup, "revoking in time stops the rebalance timeout") {
  const int32_t epoch = amy.epoch;
  keep_beating({&amy, &ben}, 60s);
  CHECK(amy.epoch == epoch);
  CHECK(state() == "Stable");
}

TEST_CASE_FIXTURE(ConsumerScenario, "a restart starts both timeouts afresh") {
  beat(amy);
  amy.revokes = false;
  keep_beating({&ben, &amy}, 15s);
  restart();
  keep_beating({&amy}, 19s);
  advance(2s);
  CHECK(beat(amy) == Error::unknown_member_id);
  advance(23s);
  CHECK(state() != "Empty");
  advance(2s);
  CHECK(state() == "Empty");
}

TEST_CASE_FIXTURE(ConsumerScenario, "a static member's partitions wait for it for one session") {
  ben.instance = InstanceId{"ben"};
  keep_beating({&amy, &ben}, 3s);
  const auto had = ben.owned;
  REQUIRE(had.size() == 2);
  REQUIRE(depart(ben, ConsumerGroupHeartbeatRequest::leaving_for_a_while) == Error::none);
  keep_beating({&amy}, 40s);

  SUBCASE("and are its own when it returns") {
    Heartbeater again{MemberId{"ben again"}, ben.instance};
    CHECK(beat(again) == Error::none);
    CHECK(again.owned == had);
    CHECK(again.epoch == amy.epoch);
  }
  SUBCASE("and then go to the others") {
    keep_beating({&amy}, 6s);
    CHECK(amy.owned.size() == 4);
  }
}

TEST_CASE_FIXTURE(ConsumerScenario, "assignments are no closer together than the assignment interval") {
  SUBCASE("of the cluster") { settings.assignment_interval = 5s; }
  SUBCASE("of the group") { group_settings.assignment_interval = 5s; }
  beat(amy);
  keep_beating({&ben, &amy}, 5s);
  CHECK(state() == "Assigning");
  CHECK(amy.owned.size() == 4);
  keep_beating({&amy, &ben}, 2s);
  CHECK(state() == "Stable");
  CHECK(ben.owned.size() == 2);
}

TEST_CASE_FIXTURE(SharedGroup, "a change to the group's own settings reaches running members, also after a restart") {
  CHECK(amy.interval == 5s);
  group_settings = {.session_timeout = 55s, .heartbeat_interval = 7s};
  keep_beating({&amy, &ben}, 6s);
  CHECK(amy.interval == 7s);
  SUBCASE("without") {}
  SUBCASE("with") {
    restart();
    keep_beating({&amy, &ben}, 1s);
  }
  keep_beating({&amy}, 54s);
  CHECK(amy.owned.size() == 2);
  keep_beating({&amy}, 1s);
  CHECK(amy.owned.size() == 4);
}

TEST_CASE_FIXTURE(ConsumerScenario, "an older epoch commits the partitions that the member had then and has still") {
  beat(amy);
  const int32_t first = amy.epoch;
  amy.revokes = false;
  keep_beating({&ben, &amy}, 1s);
  const int32_t kept = *amy.assigned.begin();
  const int32_t moved = *std::ranges::find_if(amy.owned, [&](int32_t one) { return !amy.assigned.contains(one); });
  CHECK(commit_as(amy, first, moved) == Error::none);

  amy.revokes = true;
  keep_beating({&amy, &ben}, 2s);
  REQUIRE(amy.epoch > first);
  CHECK(commit_as(amy, first, kept) == Error::none);
  CHECK(commit_as(amy, first, moved) == Error::stale_member_epoch);
  CHECK(commit_as(amy, amy.epoch + 1, kept) == Error::stale_member_epoch);

  const int32_t second = amy.epoch;
  depart(ben);
  beat(amy);
  restart();
  CHECK(commit_as(amy, first, kept) == Error::none);
  CHECK(commit_as(amy, second, moved) == Error::stale_member_epoch);
  CHECK(commit_as(amy, amy.epoch, moved) == Error::none);
}

TEST_CASE_FIXTURE(ConsumerScenario, "offsets of subscribed topics are kept, and others expire from their commit") {
  settings.offsets_retention = 2min;
  settings.retention_check_interval = 1s;
  restart();
  REQUIRE(commit(5, "t") == Error::none);
  REQUIRE(commit(6, "u") == Error::none);
  keep_beating({&amy}, 118s);
  CHECK(offset("u") == 6);
  keep_beating({&amy}, 4s);
  CHECK(offset("u") == -1);
  CHECK(offset("t") == 5);

  // Unlike a classic group's, they get no new lease when the group empties.
  depart(amy);
  advance(2s);
  CHECK(offset("t") == -1);
  CHECK(state() == "Dead");
}

TEST_CASE_FIXTURE(SharedGroup, "a release waits until members have let go, and giving it up restores what they had") {
  const auto had = amy.owned;
  REQUIRE(run(begin_release));
  beat(amy);
  CHECK(amy.owned.empty());
  CHECK(!ready_to_release(group()));
  beat(ben);
  CHECK(ready_to_release(group()));
  SUBCASE("by choice") { run(end_move); }
  SUBCASE("by a crash") { restart(); }
  beat(amy);
  CHECK(amy.owned == had);
}

TEST_CASE_FIXTURE(ConsumerScenario, "an upgrade waits for a cooperative member to give up what it still owns") {
  const auto owning = [&](const std::vector<NamedPartitions>& owned) {
    ada.request.protocols = {{"sticky", {encode(ConsumerSubscription{1, {"t"}, {}, owned}, {})}}};
  };
  owning({{"t", {0, 1, 2, 3}}});
  join(ada);
  advance(3s);
  REQUIRE(state() == "CompletingRebalance");  // so it has no assignment

  keep_beating({&amy}, 2s);
  CHECK(amy.owned.empty());
  owning({});
  join(ada);
  beat(amy);
  CHECK(amy.owned.size() == 2);
}

TEST_CASE_FIXTURE(ConsumerScenario, "an upgrade in a static member's place assigns what the classic group had not") {
  amy.instance = ada.request.instance = InstanceId{"host"};
  ada.request.protocols = {{"range", {encode(ConsumerSubscription{.topics = {"t"}}, {})}}};
  join(ada);
  run([](StepContext& step, Group& found) { set_paused(step, found, true); });
  advance(3s);
  sync(ada);
  REQUIRE(state() == "Stable");

  REQUIRE(beat(amy) == Error::none);
  CHECK(amy.owned.empty());
  run([](StepContext& step, Group& found) { set_paused(step, found, false); });
  beat(amy);
  CHECK(amy.owned.size() == 4);
}

TEST_CASE_FIXTURE(MixedGroup, "a classic member is held to its own session timeout") {
  keep_beating({&amy}, 9s);
  CHECK(amy.owned.size() == 2);
  keep_beating({&amy}, 2s);
  CHECK(amy.owned.size() == 4);
}

TEST_CASE_FIXTURE(MixedGroup, "a classic member that is told to rejoin has its rebalance timeout to do so") {
  beat(ben);
  for (int second = 0; second < 59; ++second) {
    REQUIRE(heartbeat(ada) == Error::rebalance_in_progress);
    keep_beating({&amy, &ben}, 1s);
  }
  advance(2s);
  CHECK(heartbeat(ada) == Error::unknown_member_id);
}

TEST_CASE_FIXTURE(MixedGroup, "a classic member that has joined has its rebalance timeout to sync") {
  join(ada);
  for (int second = 0; second < 59; ++second) {
    REQUIRE(heartbeat(ada) == Error::none);
    keep_beating({&amy}, 1s);
  }
  advance(2s);
  CHECK(heartbeat(ada) == Error::unknown_member_id);
}

TEST_CASE_FIXTURE(MixedGroup, "the group is classic again when its last new member times out") {
  keep_alive(ada, 44s);
  CHECK(type() == "consumer");
  keep_alive(ada, 2s);
  CHECK(type() == "classic");
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
}

TEST_CASE_FIXTURE(MixedGroup, "a restart right after a downgrade does not strand the leaver's partitions") {
  depart(amy);
  restart();
  CHECK(type() == "classic");
  CHECK(heartbeat(ada) != Error::none);
}

}  // namespace dogear::groups
