// What the mirror does about the cluster's copy.
#include "proxy/groups/transactions/transactions.h"
#include "tests/unit/groups/mirrored_group.h"

namespace dogear::groups {
namespace {

TEST_CASE_FIXTURE(MirroredGroup, "the mirror writes only the last value of what has changed") {
  CHECK(due() == MirrorDue::no);
  commit(11);
  commit(12);
  SUBCASE("at once") {}
  SUBCASE("after a restart") { restart_and_find({10, 20}); }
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
  SUBCASE("landed") {
    restart_and_find({11, 20});
    CHECK(pass({11, 20}) == "nothing");
  }
  SUBCASE("lost") {
    restart_and_find({10, 20});
    CHECK(pass({10, 20}) == "0=11");
  }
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
  run(begin_release);
  run([](StepContext&, Group& found) { freeze(found); });
  CHECK(pass({10, 20}) == "nothing");
  mode.resolve = true;
  CHECK(pass({10, 20}) == "0=11");
}

TEST_CASE_FIXTURE(MirroredGroup, "an offset that dogear did not write is a conflict, which stops the mirror") {
  commit(21, "t", 1);
  CHECK(pass({15, 20}) == "nothing");
  restart_and_find({15, 20});
  CHECK(due() != MirrorDue::change);
  CHECK(pass({16, 20}) == "nothing");
  CHECK(conflicts == 1);
  CHECK(offset() == 10);

  mode.resolve = true;
  SUBCASE("an operator ends it, and the side that changed an offset wins") { CHECK(pass({16, 20}) == "1=21"); }
  SUBCASE("or the one that is ahead, if both did") { CHECK(pass({16, 19}) == "1=21"); }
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
  run([](StepContext& step, Group& found) { plan_mirror(step, found, {cluster_has({10}), {{"t", {topic_id}}}}, {}); });
  CHECK(offset() == 10);
  CHECK(conflicts == 0);
}

TEST_CASE_FIXTURE(Scenario, "a group adopted without offsets does not expire while a transaction may hold its first") {
  adopt({.exists = true});
  run([](StepContext& step, Group& found) { plan_mirror(step, found, {{}, {}}, {}); });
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
    for (int pass = 0; pass < 2; ++pass) plan_mirror(step, found, {cluster_has({10}), {{"t", {topic_id}}}}, {});
    CHECK(was_accepted(found, "t", {0, 11}));
    CHECK_FALSE(was_accepted(found, "t", {0, 12}));
  });
  CHECK(conflicts == 0);
}

TEST_CASE_FIXTURE(MirroredGroup, "a deleted offset is not read through until the cluster's copy is seen to be gone") {
  delete_offset();
  CHECK(pass({10, 20}) == "delete 0");
  restart_and_find({-1, 20});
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

TEST_CASE_FIXTURE(MirroredGroup, "the offset -2, which kafkajs commits for the start of the log, is mirrored") {
  commit(-2);
  CHECK(pass({10, 20}) == "0=-2");
  CHECK(pass({-2, 20}) == "nothing");
  CHECK(conflicts == 0);
}

TEST_CASE_FIXTURE(MirroredGroup, "on Kafka 3 a deleted group that had members is joined and deleted again") {
  settings.tombstones_need_members = true;
  Consumer& ada = consumer("ada");
  stabilize({&ada});
  leave(ada.request.member);
  REQUIRE(run(delete_group) == Error::none);
  CHECK(!owes_tombstone(group()));
  REQUIRE(pass({10, 20}) == "delete group");
  SUBCASE("unless it has been created anew") {
    commit(1);
    CHECK(!run(begin_tombstone));
    CHECK(pass({}) == "0=1");
  }
  SUBCASE("even after a crash, which leaves its own member behind") {
    REQUIRE(run(begin_tombstone));
    restart_and_find({}, Members::some);
    CHECK(pass({}) == "delete group");
  }
  CHECK(!owes_tombstone(group()));
  CHECK(conflicts == 0);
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
