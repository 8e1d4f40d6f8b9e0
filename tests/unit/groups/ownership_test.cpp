// Who coordinates a group, and how it moves.
#include "proxy/groups/ownership/live_adoption.h"
#include "tests/unit/groups/mirrored_group.h"

namespace dogear::groups {
namespace {

void end_one_relay(StepContext& /*step*/, Group& group) { end_relay(group); }
void wait_once(StepContext& step, Group& group) { wait_for_move(step, group, RequestId{}); }

TEST_CASE_FIXTURE(Scenario, "only a claim that the policy allows starts an adoption") {
  CHECK(route(Intent::use) == Destination::upstream);
  CHECK(route(Intent::convert) == Destination::upstream);
  CHECK(route(Intent::claim, /*may_adopt=*/false) == Destination::upstream);
  for (int relayed = 0; relayed < 3; ++relayed) run(end_one_relay);
  CHECK(forgotten());
  CHECK(route(Intent::claim) == Destination::adopt);
}

TEST_CASE_FIXTURE(Scenario, "no adoption starts while a relayed request could change the group upstream") {
  REQUIRE(route(Intent::use) == Destination::upstream);
  CHECK(route(Intent::claim) != Destination::adopt);
}

TEST_CASE_FIXTURE(Scenario, "requests wait for an adoption, and then go to wherever the group is") {
  REQUIRE(route(Intent::claim) == Destination::adopt);
  CHECK(route(Intent::use) == Destination::wait);
  CHECK(commit(1) == Error::not_coordinator);
  run(wait_once);
  CHECK(requests_moved == 0);

  Destination expected = Destination::local;
  SUBCASE("here") {
    run([](StepContext& step, Group& found) { groups::adopt(step, found, {}); });
  }
  SUBCASE("still upstream") {
    run(end_move);
    expected = Destination::upstream;
  }
  CHECK(requests_moved == 1);
  restart();
  CHECK(route(Intent::use) == expected);
}

TEST_CASE_FIXTURE(Scenario, "a live adoption keeps the members' ids, so that they can commit before they rejoin") {
  Consumer& ada = consumer("ada");
  ada.request.member = MemberId{"ada"};
  ada.joined = JoinGroupResponse{.generation = 8};
  DescribeGroupsResponse::Group upstream{.state = "Stable", .protocol_type = "consumer", .protocol = "range"};
  upstream.members = {{ada.request.member}, {MemberId{"direct"}}};
  const auto may_take = [&](Move::LiveAdoption live_adoption) {
    return run([&](StepContext& step, Group& found) {
      found.move.live_adoption = live_adoption;
      return may_adopt_live(step, found, {true, upstream});
    });
  };
  run([&](StepContext& step, Group& found) { note_relayed_member(step, found, ada.request.member, 8); });
  CHECK(!may_take(Move::LiveAdoption::if_all_relayed));
  CHECK(may_take(Move::LiveAdoption::forced));
  upstream.members.pop_back();
  CHECK(!may_take(Move::LiveAdoption::unwanted));
  run([](StepContext& step, Group& found) { note_relayed_member(step, found, MemberId{"joining"}, -1); });
  CHECK(!may_take(Move::LiveAdoption::forced));
  advance(45s);
  REQUIRE(may_take(Move::LiveAdoption::if_all_relayed));

  adopt({true, upstream, {}, cluster_has({5})});
  CHECK(offset() == 5);
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
  CHECK(commit(ada, 6) == Error::none);
  join(ada);
  CHECK(ada.generation() == 9);
}

TEST_CASE_FIXTURE(StableGroup, "a release lets members commit, gives them no partitions, and pins the group") {
  REQUIRE(run(begin_release));
  CHECK(!run(begin_release));
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
  CHECK(commit(ada, 5) == Error::none);
  join(ada);
  CHECK(!ready_to_release(group()));
  const Consumer bob_before = bob;
  join(bob);
  CHECK(ready_to_release(group()));
  advance(2min);
  CHECK(!ada.joined);

  run([](StepContext&, Group& found) { freeze(found); });
  CHECK(commit(bob_before, 6) == Error::not_coordinator);
  run([](StepContext& step, Group& found) { release(step, found, Pin::yes); });
  CHECK(ada.join_error() == Error::unknown_member_id);
  CHECK(route(Intent::claim) == Destination::wait);
  run(end_move);
  restart();
  CHECK(route(Intent::claim) == Destination::upstream);
  CHECK(group().offsets.empty());
}

TEST_CASE_FIXTURE(StableGroup, "a release that does not finish leaves the group here") {
  run(begin_release);
  join(ada);
  join(bob);
  run([](StepContext&, Group& found) { freeze(found); });
  SUBCASE("when it gives up") {
    run(end_move);
    CHECK(ada.generation() == 2);
  }
  SUBCASE("when dogear crashes") {
    restart();
    CHECK(heartbeat(ada, 1) == Error::none);
  }
  CHECK(route(Intent::use) == Destination::local);
}

TEST_CASE_FIXTURE(StableGroup, "only an empty group is handed over for a protocol that the cluster alone has") {
  CHECK(route(Intent::convert) == Destination::local);
  leave(ada.request.member);
  leave(bob.request.member);
  CHECK(route(Intent::create) == Destination::local);
  CHECK(route(Intent::convert) == Destination::wait);
  CHECK(group().move.handover_wanted);
}

TEST_CASE_FIXTURE(StableGroup, "a release gives cooperative members an empty assignment, so that they commit first") {
  const auto join_owning = [&](Consumer& one, std::vector<NamedPartitions> owned) {
    one.request.protocols = {
        {"range", {encode(ConsumerSubscription{.version = 1, .topics = {"t"}, .owned = std::move(owned)}, {})}}};
    join(one);
  };
  REQUIRE(run(begin_release));
  join_owning(ada, {{"t", {0}}});
  join_owning(bob, {});
  CHECK(!ready_to_release(group()));
  sync(ada);
  sync(bob);
  CHECK(decode<AssignedPartitions>(ada.synced->assignment.data, {}).topics.empty());
  CHECK(commit(ada, 5) == Error::none);

  SUBCASE("and then holds their joins") {
    join_owning(ada, {});
    join_owning(bob, {});
    CHECK(ready_to_release(group()));
    CHECK(!ada.joined);
  }
  SUBCASE("which does not last if the release gives up") {
    run(end_move);
    CHECK(heartbeat(bob) == Error::rebalance_in_progress);
  }
  SUBCASE("or if dogear crashes") {
    restart();
    CHECK(heartbeat(bob) == Error::rebalance_in_progress);
  }
}

}  // namespace
}  // namespace dogear::groups
