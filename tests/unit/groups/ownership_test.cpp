// Who coordinates a group, how it moves, and what the mirror does about the cluster's copy.
#include "proxy/groups/mirror/mirror_rules.h"
#include "proxy/groups/ownership/live_adoption.h"
#include "proxy/groups/transactions/transactions.h"
#include "tests/unit/groups/scenario.h"

namespace dogear::groups {
namespace {

// Of topic "t", from partition 0 on. -1 leaves a partition out.
Offsets cluster_has(const std::vector<int64_t>& offsets) {
  OffsetFetchResponse::Topic topic{"t", topic_id};
  for (int32_t index = 0; index < std::ssize(offsets); ++index) {
    if (offsets[index] >= 0) topic.partitions.push_back({index, offsets[index]});
  }
  return topic.partitions.empty() ? Offsets{} : Offsets{topic};
}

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
  REQUIRE(run(drain));
  CHECK(!run(drain));
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
  CHECK(commit(ada, 5) == Error::none);
  join(ada);
  CHECK(!drained(group()));
  const Consumer bob_before = bob;
  join(bob);
  CHECK(drained(group()));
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
  run(drain);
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

// Adopted with offsets 10 and 20, and since compared with the cluster once.
struct MirroredGroup : Scenario {
  TopicStates topics{{"t", {topic_id}}};
  MirrorMode mode;
  MirrorPlan last_plan;

  MirroredGroup() {
    adopt({.exists = true, .offsets = cluster_has({10, 20})});
    pass({10, 20});
  }

  // What the mirror would do if the cluster had these offsets.
  std::string plan(const std::vector<int64_t>& upstream) {
    last_plan = run(
        [&](StepContext& step, Group& found) { return plan_mirror(step, found, cluster_has(upstream), topics, mode); });
    std::string text = last_plan.delete_group ? " delete group" : "";
    for (const auto& topic : last_plan.deletes) {
      for (const auto& one : topic.partitions) text += " delete " + std::to_string(one.index);
    }
    for (const auto& topic : last_plan.writes) {
      for (const auto& one : topic.partitions)
        text += " " + std::to_string(one.index) + "=" + std::to_string(one.offset);
    }
    return text.empty() ? "nothing" : text.substr(1);
  }

  std::string pass(const std::vector<int64_t>& upstream, const MirrorOutcome& outcome = {}) {
    std::string text = plan(upstream);
    run([&](StepContext& step, Group& found) { finish_mirror(step, found, last_plan, outcome); });
    return text;
  }

  MirrorDue due() {
    return run([&](StepContext& step, Group& found) { return mirror_due(step, found, mode, 5s); });
  }
};

TEST_CASE_FIXTURE(MirroredGroup, "the mirror writes only the last value of what has changed") {
  CHECK(due() == MirrorDue::no);
  commit(11);
  commit(12);
  SUBCASE("at once") {}
  SUBCASE("after a restart") { restart(); }
  CHECK(due() == MirrorDue::change);
  CHECK(pass({10, 20}) == "0=12");
  advance(5s);
  CHECK(due() == MirrorDue::check);
  CHECK(pass({12, 20}) == "nothing");
}

TEST_CASE_FIXTURE(MirroredGroup, "the mirror writes everything to keep it from expiring there") {
  SUBCASE("hourly") {
    advance(1h - 1ms);
    CHECK(pass({10, 20}) == "nothing");
    advance(1ms);
    CHECK(pass({10, 20}) == "0=10 1=20");
  }
  SUBCASE("and when one offset has gone missing") { CHECK(pass({10}) == "0=10 1=20"); }
}

TEST_CASE_FIXTURE(MirroredGroup, "with mirroring off nothing is written, but removals still reach the cluster") {
  mode.write = false;
  commit(11);
  CHECK(due() == MirrorDue::no);
  delete_offset("t", 1);
  CHECK(due() == MirrorDue::change);
  CHECK(pass({10, 20}) == "delete 1");
}

TEST_CASE_FIXTURE(MirroredGroup, "a write with an unknown outcome is no conflict, landed or not, even after a crash") {
  commit(11);
  REQUIRE(plan({10, 20}) == "0=11");
  restart();
  SUBCASE("landed") { CHECK(pass({11, 20}) == "nothing"); }
  SUBCASE("lost") { CHECK(pass({10, 20}) == "0=11"); }
  CHECK(conflicts == 0);
}

TEST_CASE_FIXTURE(MirroredGroup, "a write that got no answer is given time to land before the next") {
  commit(11);
  pass({10, 20}, {.of_rest = MirrorFailure{Error::request_timed_out, "no answer"}});
  CHECK(group().mirror.failure == "no answer");
  advance(9s);
  CHECK(due() == MirrorDue::no);
  advance(1s);
  CHECK(due() == MirrorDue::change);
}

TEST_CASE_FIXTURE(MirroredGroup, "only the release itself writes a frozen group, so that no write can follow it") {
  commit(11);
  run(drain);
  run([](StepContext&, Group& found) { freeze(found); });
  CHECK(pass({10, 20}) == "nothing");
  mode.resolve = true;
  CHECK(pass({10, 20}) == "0=11");
}

TEST_CASE_FIXTURE(MirroredGroup, "an offset that dogear did not write is a conflict, which stops the mirror") {
  commit(21, "t", 1);
  CHECK(pass({15, 20}) == "nothing");
  restart();
  CHECK(due() == MirrorDue::no);
  CHECK(pass({16, 20}) == "nothing");
  CHECK(conflicts == 1);
  CHECK(offset() == 10);

  mode.resolve = true;
  SUBCASE("an operator ends it, and the side that changed an offset wins") { CHECK(pass({16, 20}) == "1=21"); }
  SUBCASE("or dogear, if both did") { CHECK(pass({16, 25}) == "1=21"); }
  CHECK(offset() == 16);
  CHECK(group().ownership.conflict.empty());
}

TEST_CASE_FIXTURE(MirroredGroup, "members on the cluster are a conflict, unless they were seen before the adoption") {
  run([](StepContext& step, Group& found) { note_upstream_members(step, found, step.now - 1ms); });
  CHECK(conflicts == 0);
  SUBCASE("in a listing") {
    run([](StepContext& step, Group& found) { note_upstream_members(step, found, step.now); });
  }
  SUBCASE("in a refused write") {
    commit(11);
    pass({10, 20}, {.of_rest = MirrorFailure{Error::unknown_member_id, "refused"}});
  }
  CHECK(conflicts == 1);
}

TEST_CASE_FIXTURE(MirroredGroup, "ending an old conflict does not delete the offsets of those who bypassed dogear") {
  pass({15, 20});
  REQUIRE(conflicts == 1);
  advance(settings.offsets_retention + 1h);

  mode.resolve = true;
  CHECK(!pass({900, 950}).contains("delete"));
  CHECK(offset() == 900);
}

TEST_CASE_FIXTURE(Scenario, "offsets that the adopting client could not see are imported later, without a conflict") {
  adopt({.exists = true});
  advance(1h);
  CHECK(reads_through());
  run([](StepContext& step, Group& found) { plan_mirror(step, found, cluster_has({10}), {{"t", {topic_id}}}, {}); });
  CHECK(offset() == 10);
  CHECK(conflicts == 0);
}

TEST_CASE_FIXTURE(Scenario, "a group adopted without offsets does not expire while a transaction may hold its first") {
  adopt({.exists = true});
  run([](StepContext& step, Group& found) { plan_mirror(step, found, {}, {}, {}); });
  advance(14min);
  CHECK(reads_through());
  advance(11min);
  CHECK_FALSE(reads_through());
}

TEST_CASE_FIXTURE(Scenario,
                  "an offset that was not imported is no conflict if a transaction reaches its partition first") {
  adopt({.exists = true});
  run([](StepContext& step, Group& found) {
    found.write_pending(step, {"t", 0}, {.offsets = {{.number = 1, .offset = 11, .topic_id = topic_id}}});
    for (int pass = 0; pass < 2; ++pass) plan_mirror(step, found, cluster_has({10}), {{"t", {topic_id}}}, {});
    CHECK(was_accepted(found, "t", {0, 11}));
    CHECK_FALSE(was_accepted(found, "t", {0, 12}));
  });
  CHECK(conflicts == 0);
}

TEST_CASE_FIXTURE(MirroredGroup, "a deleted offset is not read through until the cluster's copy is seen to be gone") {
  delete_offset();
  CHECK(pass({10, 20}) == "delete 0");
  restart();
  CHECK(!reads_through());
  CHECK(pass({-1, 20}) == "nothing");
  CHECK(reads_through());
}

TEST_CASE_FIXTURE(MirroredGroup, "a deleted offset stays deleted when its topic is hidden from the mirror") {
  delete_offset();
  topics.clear();  // and the cluster leaves the topic's offsets out of its answer, though it has them
  pass({});
  CHECK(!reads_through());
}

TEST_CASE_FIXTURE(MirroredGroup, "an offset that the cluster must not have is deleted there") {
  SUBCASE("a negative one") {
    commit(-1);
    CHECK(pass({10, 20}) == "delete 0");
  }
  SUBCASE("one of a recreated topic, which is not written again either") {
    topics["t"] = {recreated_topic_id};
    CHECK(pass({10}) == "nothing");
    const auto look = [&](StepContext& step, Group& found) { remove_orphans(step, found, topics, step.wall_clock); };
    advance(1min);
    run(look);
    CHECK(pass({10}) == "nothing");  // the coordinator's copy speaks against it
    topics["t"].lasting = true;
    run(look);
    CHECK(pass({10}) == "delete 0");
  }
}

TEST_CASE_FIXTURE(MirroredGroup, "an offset whose topic is in doubt is left alone, until a release must write it") {
  SUBCASE("the broker calls the topic unknown") { topics["t"] = {}; }
  SUBCASE("the broker shows an id from before the commit") { topics["t"] = {recreated_topic_id, wall_clock - 1h}; }
  commit(11);
  CHECK(pass({10, 20}) == "nothing");
  CHECK(group().mirror.skips_unknown_topics);
  CHECK(!needs_new_copy(group()));
  mode.unknown_topics = true;
  CHECK(pass({10, 20}) == "0=11");
}

TEST_CASE_FIXTURE(MirroredGroup, "a rewrite that fails is not taken for done") {
  advance(2h);
  CHECK(pass({10, 20}, {.of_rest = MirrorFailure{Error::unknown_server_error}}) == "0=10 1=20");
  CHECK(pass({10, 20}) == "0=10 1=20");
  CHECK(pass({10, 20}) == "nothing");
}

TEST_CASE_FIXTURE(MirroredGroup, "a deleted group is deleted on the cluster") {
  REQUIRE(run(delete_group) == Error::none);
  SUBCASE("and forgotten once its deletion can no longer be undone") {
    CHECK(pass({10, 20}) == "delete group");
    advance(1min);
    CHECK(pass({}) == "nothing");
    CHECK(!run([](StepContext&, Group& found) { return found.local(); }));
    CHECK(!forgotten());
    advance(std::chrono::days{7} + 1min);
    CHECK(forgotten());
  }
  SUBCASE("before its successor is written") {
    commit(1);
    CHECK(pass({10, 20}) == "delete group");
    CHECK(pass({}) == "0=1");
  }
  SUBCASE("or, if that is refused, stays hidden while its successor is written over it") {
    commit(1);
    const MirrorOutcome refused{MirrorFailure{Error::group_authorization_failed, "refused"}};
    CHECK(pass({10, 20}, refused) == "delete group");
    CHECK(pass({10, 20}, refused) == "delete group 0=1");
    CHECK(!reads_through("t", 1));
  }
}

}  // namespace
}  // namespace dogear::groups
