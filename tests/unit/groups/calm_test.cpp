// The calm policy: seats, their grace time, and what ends in a rebalance all the same.
#include "proxy/groups/membership/pause_and_fence.h"
#include "proxy/groups/steering/seats.h"
#include "tests/unit/groups/steered_group.h"

namespace dogear::groups {
namespace {

struct CalmGroup : ReadingGroup {
  CalmGroup() { set_grace(30s); }

  void see_partitions(const Consumer& one, int32_t partitions) {
    run([&](StepContext& step, Group& found) {
      if (!metadata_query_for(step, found, one.request.member).empty())
        learn(step, found, one.request.member, {.asked = now, .topics = {{"t", TopicShape{topic_id, partitions}}}});
    });
  }
};

struct CalmConsumers : Operated<SharedGroup> {
  Heartbeater cal{MemberId{"cal"}};
  const int32_t first_epoch = epoch();

  CalmConsumers() { set_grace(30s); }
};

TEST_CASE_FIXTURE(ReadingGroup, "without the policy a leave starts a rebalance") {
  leave(bob.request.member);
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
}

TEST_CASE_FIXTURE(CalmGroup, "a newcomer takes the seat of the leader that left, also after a restart") {
  leave(ada.request.member);
  compact_and_reverse_log();
  restart();
  beat_for({&bob}, 29s);
  CHECK(counts().empty_seats == 1);
  CHECK(rejoin(cyd) == Indexes{0, 2});
  CHECK(cyd.generation() == 1);
  CHECK(cyd.joined->leader != cyd.request.member);
  restart();
  beat_for({&bob, &cyd}, 60s);
  CHECK(group().membership->size() == 2);
}

TEST_CASE_FIXTURE(CalmGroup, "a newcomer waits without partitions until a member leaves") {
  CHECK(rejoin(cyd).empty());
  beat_for({&ada, &bob, &cyd}, 20s);
  leave(bob.request.member);
  CHECK(heartbeat(cyd) == Error::rebalance_in_progress);
  CHECK(rejoin(cyd) == Indexes{1, 3});
  beat_for({&ada, &cyd}, 60s);
  CHECK(counts().avoided == 2);
  CHECK(counts().rebalances == 1);
  const auto timeline = group().timeline.finished();
  REQUIRE(timeline.size() == 4);
  CHECK(timeline[2].moved.at(0).from == bob.request.member);
  CHECK(timeline[3].moved.at(1).to == cyd.request.member);
}

TEST_CASE_FIXTURE(CalmGroup, "a group whose members have all left is empty, and keeps their seats") {
  leave(ada.request.member);
  leave(bob.request.member);
  CHECK(state() == "Empty");
  CHECK(commit(7) == Error::none);
  restart();
  CHECK(rejoin(cyd).size() == 2);
  CHECK(counts().empty_seats == 1);
  CHECK(state() == "Stable");
}

TEST_CASE_FIXTURE(CalmGroup, "the grace time ends in one rebalance") {
  SUBCASE("for an empty seat") {
    leave(bob.request.member);
    beat_for({&ada}, 30s);
    CHECK(heartbeat(ada) == Error::rebalance_in_progress);
    CHECK(rejoin(ada) == Indexes{0, 1, 2, 3});
    beat_for({&ada}, 90s);
  }
  SUBCASE("for a newcomer, even if a crash cuts the rebalance short") {
    rejoin(cyd);
    beat_for({&ada, &bob, &cyd}, 30s);
    restart();
    beat_for({&ada, &bob, &cyd}, 30s);
    CHECK(heartbeat(bob) == Error::rebalance_in_progress);
    rebalance({&ada, &bob, &cyd});
    CHECK(given(cyd) == Indexes{2});
    beat_for({&ada, &bob, &cyd}, 90s);
  }
  CHECK(epoch() == 2);
}

TEST_CASE_FIXTURE(CalmGroup, "a newcomer that is passed over gets the time of the one that took the seat") {
  Consumer& dan = consumer("dan");
  rejoin(cyd);
  beat_for({&ada, &bob, &cyd}, 20s);
  leave(bob.request.member);
  CHECK(rejoin(dan) == Indexes{1, 3});
  beat_for({&ada, &cyd, &dan}, 30s);
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
}

TEST_CASE_FIXTURE(CalmGroup, "only progress renews a seat's grace time") {
  leave(bob.request.member);
  rejoin(cyd);
  beat_for({&ada, &cyd}, 40s);
  bool renewed = true;
  SUBCASE("a commit") { after_commit(cyd, 1, 5); }
  SUBCASE("having nothing to read") {
    run([](StepContext& step, Group& found) { renew_idle_seats(step, found, [](auto&, auto) { return false; }); });
  }
  SUBCASE("neither") {
    run([](StepContext& step, Group& found) { renew_idle_seats(step, found, [](auto&, auto) { return true; }); });
    renewed = false;
  }
  leave(cyd.request.member);
  CHECK(heartbeat(ada) == (renewed ? Error::none : Error::rebalance_in_progress));
}

TEST_CASE_FIXTURE(CalmGroup, "what a seat cannot settle starts a rebalance at once") {
  SUBCASE("a newcomer with another subscription") {
    subscribe(cyd, {}, 1, "u");
    join(cyd);
  }
  SUBCASE("a member that changes its subscription") {
    subscribe(bob, {}, 1, "u");
    join(bob);
  }
  SUBCASE("the end of the policy") {
    leave(bob.request.member);
    set_grace(0s);
    advance(1ms);
  }
  SUBCASE("an instance of an older release") {
    record_level = storage::steering_level - 1;
    leave(bob.request.member);
  }
  SUBCASE("a cooperative member that leaves between the two rounds") {
    subscribe(bob, {0, 1, 3});
    join(ada);
    join(bob);
    sync(ada);
    REQUIRE(state() == "Stable");
    leave(bob.request.member);
  }
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
}

TEST_CASE_FIXTURE(CalmGroup, "once the leader has gone, dogear watches the topics") {
  see_partitions(bob, 5);
  CHECK(state() == "Stable");
  leave(ada.request.member);
  see_partitions(bob, 4);
  beat_for({&bob}, 5s);
  SUBCASE("for new partitions") { see_partitions(bob, 5); }
  SUBCASE("for fewer, when it has seen that twice") {
    see_partitions(bob, 2);
    beat_for({&bob}, 5s);
    see_partitions(bob, 2);
  }
  CHECK(heartbeat(bob) == Error::rebalance_in_progress);
}

TEST_CASE_FIXTURE(CalmGroup, "an empty seat's partitions are not given out during a pause") {
  leave(ada.request.member);
  leave(bob.request.member);
  run([](StepContext& step, Group& found) { set_paused(step, found, true); });
  stabilize({&cyd});
  CHECK(given(cyd).empty());
}

TEST_CASE_FIXTURE(CalmGroup, "a change of the grace time counts for the seats that wait already") {
  leave(bob.request.member);
  auto left = 10s;
  SUBCASE("a shorter one") { set_grace(left); }
  SUBCASE("a longer one") { set_grace(left = 100s); }
  beat_for({&ada}, left);
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
}

TEST_CASE_FIXTURE(ClassicReaders,
                  "a member without partitions stands in at once, and leaves its seat to the newcomer") {
  assignor = [](size_t place, size_t) {
    return assignment_with(PartitionSet(of_t(place == 1 ? Indexes{0} : Indexes{})));
  };
  Consumer& cyd = consumer("cyd");
  Consumer& dan = consumer("dan");
  subscribe(cyd);
  stabilize({&ada, &bob, &cyd});
  set_grace(30s);
  leave(cyd.request.member);
  beat_for({&ada, &bob}, 1s);
  leave(bob.request.member);
  Consumer* idle = &dan;
  SUBCASE("the leader too") {
    CHECK(heartbeat(ada) == Error::rebalance_in_progress);
    CHECK(rejoin(ada) == Indexes{0});
  }
  SUBCASE("unless a newcomer comes first, which takes the seat that has partitions") {
    CHECK(rejoin(dan) == Indexes{0});
    idle = &consumer("eve");
  }
  restart();
  CHECK(rejoin(*idle).empty());
  CHECK(counts().waiting_members == 0);
  beat_for({&ada, &dan}, 5s);
  CHECK(epoch() == 1);
}

TEST_CASE_FIXTURE(CalmGroup, "a deploy of another assignor gets its rebalance when the last of the old members goes") {
  Consumer& dan = consumer("dan");
  for (Consumer* one : {&cyd, &dan}) {
    subscribe(*one);
    one->request.protocols.insert(one->request.protocols.begin(), {"sticky", one->request.protocols[0].metadata});
    join(*one);
    sync(*one);
  }
  leave(ada.request.member);
  join(cyd);
  sync(cyd);
  REQUIRE(given(cyd) == Indexes{0, 2});
  leave(bob.request.member);
  CHECK(heartbeat(cyd) == Error::rebalance_in_progress);
  rebalance({&cyd, &dan});
  CHECK(cyd.joined->protocol == "sticky");
}

TEST_CASE_FIXTURE(CalmGroup, "a leader that has only lost its metadata starts no rebalance") {
  ada.request.reason = "cached metadata has changed from (version7: {t=4}) to (version9: {})";
  CHECK(rejoin(ada) == Indexes{0, 2});
  beat_for({&ada, &bob}, 5s);
  see_partitions(bob, 5);
  CHECK(heartbeat(bob) == Error::rebalance_in_progress);
}

TEST_CASE_FIXTURE(ClassicReaders, "a static member that restarts between a rebalance's two rounds gets the second") {
  bob.request.instance = InstanceId{"bob"};
  subscribe(bob, {0, 1, 3});
  stabilize({&ada, &bob});
  set_grace(30s);
  bob.request.member = {};
  subscribe(bob);
  join(bob);
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
}

TEST_CASE_FIXTURE(CalmConsumers, "a member that is removed for being stuck keeps no seat") {
  ben.revokes = false;
  seek(*ben.owned.begin(), 5);
  for (auto time = 0s; group().membership->size() == 2; ++time) {
    REQUIRE(time < 1h);
    beat(amy);
    beat(ben);
    advance(1s);
  }
  CHECK(beat(ben) == Error::fenced_member_epoch);
  keep_beating({&amy}, 3s);
  CHECK(amy.owned.size() == 4);
}

TEST_CASE_FIXTURE(CalmConsumers, "a member of the consumer protocol is replaced within the epoch") {
  const Indexes amys = amy.owned;
  const Indexes bens = ben.owned;
  SUBCASE("after it has left") { depart(ben); }
  SUBCASE("by one that has waited, and asks often") {
    keep_beating({&amy, &ben, &cal}, 10s);
    CHECK(cal.owned.empty());
    CHECK(cal.interval == 500ms);
    depart(ben);
  }
  restart();
  keep_beating({&amy, &cal}, 90s);
  CHECK(cal.owned == bens);
  CHECK(cal.interval == 5s);
  CHECK(amy.owned == amys);
  CHECK(epoch() == first_epoch);
}

TEST_CASE_FIXTURE(CalmConsumers, "a consumer group's grace time ends in one new epoch") {
  depart(ben);
  keep_beating({&amy}, 30s);
  CHECK(amy.owned.size() == 2);
  keep_beating({&amy}, 60s);
  CHECK(amy.owned.size() == 4);
  CHECK(epoch() == first_epoch + 1);
}

TEST_CASE_FIXTURE(CalmConsumers, "a member that returns under its old id cannot commit what another has now") {
  const int32_t partition = *ben.owned.begin();
  depart(ben);
  beat(cal);
  after_commit(cal.id, cal.epoch, partition, 50);
  ben = {ben.id};
  beat(ben);
  CHECK(after_commit(ben.id, ben.epoch, partition, 10) == 50);
}

}  // namespace
}  // namespace dogear::groups
