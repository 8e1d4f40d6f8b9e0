// What is kept when dogear and the cluster differ.
#include "proxy/groups/control/resets.h"
#include "proxy/groups/transactions/transactions.h"
#include "tests/unit/groups/mirrored_group.h"

namespace dogear::groups {
namespace {

using Values = std::vector<int64_t>;

struct DifferingGroup : MirroredGroup {
  Values offsets() { return {offset(), offset("t", 1)}; }

  // What `undo` would write, by partition.
  std::map<int32_t, int64_t> losers() {
    std::map<int32_t, int64_t> values;
    const History& history = group().history;
    if (!history.undoable()) return values;
    for (const OffsetChange& one : changes_to_undo(history.entries().at(*history.undoable()).read()))
      values[one.partition] = one.value;
    return values;
  }

  void see_members() {
    run([](StepContext& step, Group& found) { note_upstream_members(step, found, step.now); });
  }
};

using Losers = std::map<int32_t, int64_t>;

TEST_CASE_FIXTURE(DifferingGroup, "after a start nothing is mirrored or expired before the group is compared") {
  commit(11);
  restart();
  advance(settings.offsets_retention + 1h);
  CHECK(due() == MirrorDue::no);
  CHECK(pass({10, 20}) == "nothing");
  REQUIRE(offsets() == Values{11, 20});

  SUBCASE("and what the cluster still has by then is in use there") {
    compare_with(cluster_has({10, 20}));
    advance(1h);
    CHECK(offsets() == Values{11, 20});
  }
  SUBCASE("and it expires if the cluster's copy has") {
    compare_with({});
    advance(1h);
    CHECK(offsets() == Values{-1, -1});
  }
}

TEST_CASE_FIXTURE(DifferingGroup, "after a start the side that is ahead is kept, and the other can be brought back") {
  Consumer& ada = consumer("ada");
  stabilize({&ada});
  commit(ada, 15);
  SUBCASE("the cluster's, which members must fetch") {
    restart_and_find({900, 20});
    CHECK(offsets() == Values{900, 20});
    CHECK(losers() == Losers{{0, 15}});
    CHECK(commit(ada, 16) == Error::unknown_member_id);
    CHECK(pass({900, 20}) == "nothing");
  }
  SUBCASE("dogear's") {
    restart_and_find({12, 20});
    CHECK(losers() == Losers{{0, 12}});
    CHECK(heartbeat(ada) == Error::none);
    CHECK(pass({12, 20}) == "0=15");
  }
  CHECK(conflicts == 0);
}

TEST_CASE_FIXTURE(DifferingGroup, "an offset that went backwards on the cluster is a conflict, after a start too") {
  restart_and_find({5, 900});
  pass({5, 900});
  CHECK(offsets() == Values{10, 900});
  CHECK(fetch().following.empty());
  CHECK(conflicts == 1);
}

TEST_CASE_FIXTURE(DifferingGroup, "a conflict lasts through a start, unless the group has carried on meanwhile") {
  pass({15, 20});
  restart_and_find({15, 20});
  CHECK(offsets() == Values{10, 20});
  restart_and_find({900, 20});
  CHECK(offsets() == Values{900, 20});
  CHECK(group().ownership.conflict.empty());
}

TEST_CASE_FIXTURE(DifferingGroup,
                  "an empty group that has carried on does not expire for when it was last joined here") {
  Consumer& ada = consumer("ada");
  stabilize({&ada});
  leave(ada.request.member);
  advance(settings.offsets_retention - 1h);
  restart_and_find({900, 20});
  advance(2h);
  CHECK(offsets() == Values{900, 20});
}

TEST_CASE_FIXTURE(DifferingGroup, "a group that was deleted here, and has been used there since, keeps what is new") {
  REQUIRE(run(delete_group) == Error::none);
  restart_and_find({900, 20});
  CHECK(offsets() == Values{900, -1});
  CHECK(pass({900, 20}) == "delete 1");
}

TEST_CASE_FIXTURE(DifferingGroup, "a restored folder takes the transactions that it has no record of") {
  Offsets upstream = cluster_has({900, 20});
  const Witness witness{group().ownership.adopted.time_since_epoch().count(), 7, 1};
  upstream[0].partitions[0].metadata = witness.wrap("mine", 100);
  SUBCASE("later ones") {
    restart();
    compare_with(upstream);
    CHECK(fetch().partitions.at(0).metadata == "mine");
    CHECK(offset() == 900);
  }
  SUBCASE("and not one that a reset has followed") {
    run([](StepContext& step, Group& found) { found.write_pending(step, {"t", 0}, {.last_seen = 7}); });
    restart();
    compare_with(upstream);
    CHECK(offset() == 10);
  }
}

TEST_CASE_FIXTURE(DifferingGroup, "a group that has members on the cluster is handed back") {
  commit(15);
  SUBCASE("at a start") { restart_and_find({12, 20}, Members::some); }
  SUBCASE("or when a consumer comes back, even after a conflict and a start") {
    see_members();
    restart_and_find({12, 20}, Members::some);
    REQUIRE(group().local());
    compare_with(cluster_has({12, 20}), Members::some, Arrival::join);
  }
  CHECK(group().ownership == storage::OwnershipRecord{});
  CHECK(losers() == Losers{{0, 15}});
}

TEST_CASE_FIXTURE(DifferingGroup, "a group that runs on both sides stays in conflict when one more joins") {
  Consumer& ada = consumer("ada");
  stabilize({&ada});
  see_members();
  route(Intent::use);  // as her heartbeat does
  compare_with(cluster_has({900, 20}), Members::some, Arrival::join);
  CHECK(group().local());
  CHECK(offset() == 10);
}

TEST_CASE_FIXTURE(DifferingGroup, "consumers that come back take what they committed, but not a stray reset") {
  int64_t expected = 900;
  SUBCASE("members that were seen there") {
    see_members();
    compare_with(cluster_has({900, 20}), Members::none, Arrival::join);
  }
  SUBCASE("ones that came and went unseen") { compare_with(cluster_has({900, 20}, 0), Members::none, Arrival::join); }
  SUBCASE("one that is still a member here, and silent") {
    Consumer& ada = consumer("ada", InstanceId{"ada"});
    stabilize({&ada});
    route(Intent::use);
    advance(7s);
    compare_with(cluster_has({900, 20}, 0), Members::none, Arrival::join);
  }
  SUBCASE("one that assigns its own partitions, before the mirror has noticed") {
    compare_with(cluster_has({900, 20}, 0), Members::none, Arrival::first_fetch);
  }
  SUBCASE("ones that assign their own partitions") {
    pass({800, 20});
    compare_with(cluster_has({900, 20}, 0), Members::none, Arrival::fetch);
  }
  SUBCASE("a reset has no leader epoch") {
    compare_with(cluster_has({900, 20}), Members::none, Arrival::join);
    expected = 10;
  }
  CHECK(offset() == expected);
  CHECK(group().ownership.conflict.empty() == (expected == 900));
}

TEST_CASE_FIXTURE(DifferingGroup, "a partition follows the cluster until a client commits it here") {
  restart_and_find({100, 20});
  commit(101);
  CHECK(pass({100, 30}) == "0=101");
  CHECK(fetch("t", 1).following == std::vector{1});
  CHECK(pass({101, 25}) == "nothing");
  CHECK(offsets() == Values{101, 25});
  SUBCASE("and is not written back over its consumer's next commit") {
    advance(59min);
    pass({101, 26});
    advance(1min);
    CHECK(pass({101, 26}) == "0=101");
  }
  SUBCASE("whose last commit there is no conflict") {
    commit(40, "t", 1);
    CHECK(pass({101, 33}, {.of_rest = MirrorFailure{Error::unknown_server_error}}) == "1=40");
    CHECK(pass({101, 35}) == "1=40");
    CHECK(fetch("t", 1).following.empty());
  }
  CHECK(conflicts == 0);
}

TEST_CASE_FIXTURE(DifferingGroup, "no partition follows the cluster while the group has members") {
  restart_and_find({100, 20});
  Consumer& ada = consumer("ada");
  stabilize({&ada});
  pass({100, 30});
  CHECK(offsets() == Values{100, 20});
  CHECK(conflicts == 1);
}

TEST_CASE_FIXTURE(DifferingGroup, "dogear's own late write is no conflict") {
  commit(11);
  SUBCASE("one that a frozen instance had sent") {
    plan({10, 20});
    restart_and_find({10, 20});
    for (int64_t value = 12, last = 10; value < 40; last = value++) {
      commit(value);
      pass({last, 20});
    }
    restart_and_find({11, 20});
  }
  SUBCASE("one that a broker shows again after a failover") {
    pass({10, 20});
    commit(39);
    pass({11, 20});
  }
  CHECK(pass({11, 20}) == "0=39");
  CHECK(conflicts == 0);
}

TEST_CASE_FIXTURE(DifferingGroup, "a commit on the cluster that returns to where a rewind began is a conflict") {
  commit(5);
  pass({10, 20});
  CHECK(pass({10, 20}) == "nothing");
  CHECK(conflicts == 1);
}

TEST_CASE_FIXTURE(DifferingGroup, "a write that the cluster refused is a change of dogear's") {
  commit(500);
  pass({10, 20}, {.of_rest = MirrorFailure{Error::unknown_member_id}});
  mode.resolve = true;
  CHECK(pass({150, 20}) == "0=500");
}

TEST_CASE_FIXTURE(DifferingGroup, "a stray reset is a conflict again once members have come back") {
  Consumer& ada = consumer("ada");
  stabilize({&ada});
  restart_and_find({900, 20});
  pass({1000, 20});
  CHECK(offsets() == Values{900, 20});
  CHECK(conflicts == 1);
}

TEST_CASE_FIXTURE(DifferingGroup, "an import is taken back but for what a merge has changed since") {
  run([](StepContext& step, Group& found) {
    HistoryEntryBuilder event(History::Kind::import, "");
    event.head().batch = 7;
    const auto to = [](int32_t partition) {
      return OffsetChange{"t", topic_id, partition, OffsetChange::Kind::set, 50};
    };
    apply_changes(step, found, std::move(event), *plan_changes(found.offsets, {to(0), to(1)}));
  });
  restart_and_find({900, 20});
  for (int count = 0; count < 2; ++count) {
    CHECK(run([](StepContext& step, Group& found) { return take_back_import(step, found, 7); }));
    CHECK(offsets() == Values{900, 20 + count});
    commit(21, "t", 1);
  }
}

TEST_CASE_FIXTURE(DifferingGroup, "a write that lands after its offset's delete is deleted again") {
  commit(11);
  pass({10, 20}, {.of_rest = MirrorFailure{Error::request_timed_out}});
  delete_offset();
  pass({10, 20});
  pass({-1, 20});
  CHECK(pass({11, 20}) == "delete 0");
}

TEST_CASE_FIXTURE(DifferingGroup, "an operator chooses the side, and the other goes into the history") {
  commit(25, "t", 1);
  pass({5, 20});
  mode.resolve = true;
  SUBCASE("dogear") {
    mode.keep = Side::dogear;
    CHECK(pass({5, 20}) == "0=10 1=25");
    CHECK(losers() == Losers{{0, 5}});
  }
  SUBCASE("the cluster") {
    mode.keep = Side::cluster;
    CHECK(pass({5, 20}) == "nothing");
    CHECK(offsets() == Values{5, 20});
    CHECK(losers() == Losers{{0, 10}, {1, 25}});
  }
  SUBCASE("by default the one that changed") {
    CHECK(pass({5, 20}) == "1=25");
    CHECK(losers() == Losers{{0, 10}});
  }
  const Losers before = losers();
  run([](StepContext& step, Group& found) {
    freeze(found);
    release(step, found, Pin::yes);
  });
  CHECK(losers() == before);
}

TEST_CASE_FIXTURE(DifferingGroup, "without a conflict, keeping the cluster's side loses no commit") {
  commit(11);
  mode = {.resolve = true, .keep = Side::cluster};
  CHECK(pass({10, 20}) == "0=11");
}

}  // namespace
}  // namespace dogear::groups
