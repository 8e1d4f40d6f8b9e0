// What keeps the cost of a group in proportion to its work.
#include <random>

#include "tests/unit/groups/mirrored_group.h"

namespace dogear::groups {
namespace {

struct CopiedEveryTenSeconds : MirroredGroup {
  CopiedEveryTenSeconds() {
    settings.mirror_interval = 10s;
    commit(11);
    REQUIRE(pass({10, 20}) == "0=11");
    advance(1s);
  }
};

TEST_CASE_FIXTURE(CopiedEveryTenSeconds, "a group that keeps committing is copied once in an interval") {
  std::vector<Instant> copies{now - 1s};
  for (int64_t offset = 12, copied = 11; offset < 112; ++offset) {
    commit(offset);
    if (due() == MirrorDue::change) {
      pass({std::exchange(copied, offset), 20});
      CHECK(now - copies.back() <= 10s);
      copies.push_back(now);
    }
    advance(1s);
  }
  CHECK(copies.size() >= 10);
  CHECK(copies.size() <= 13);
}

TEST_CASE("groups that were copied together have their next turns spread over the interval") {
  std::map<int64_t, int> in_second;
  for (int number = 0; number < 1000; ++number) {
    MirrorProgress progress{.copied = Instant{1h}, .progressed = Instant{1h}};
    progress.note_progress(GroupId{"g" + std::to_string(number)}, Instant{1h + 1ms}, 10s);
    ++in_second[(progress.held_until - Instant{1h}) / 1s];
  }
  CHECK(in_second.rbegin()->first <= 10);
  for (const auto& [second, count] : in_second) CHECK(count < 150);
}

TEST_CASE_FIXTURE(CopiedEveryTenSeconds, "a rewind, a first offset and a removal do not wait") {
  commit(12);
  SUBCASE("rewind") { commit(5); }
  SUBCASE("first offset") { commit(1, "t", 2); }
  SUBCASE("first offset of a recreated topic") {
    commit({.group = id, .topics = {{"t", recreated_topic_id, {{1, 99}}}}});
  }
  SUBCASE("removal") { delete_offset("t", 1); }
  commit(13);
  CHECK(due() == MirrorDue::change);
}

TEST_CASE_FIXTURE(CopiedEveryTenSeconds,
                  "the first commit after an idle interval does not wait, however late the last copy") {
  commit(12);
  advance(9s);
  REQUIRE(pass({11, 20}) == "0=12");
  advance(1s);
  commit(13);
  CHECK(due() == MirrorDue::change);
}

TEST_CASE_FIXTURE(CopiedEveryTenSeconds, "what the last member committed does not wait once it has left") {
  settings.mirror_interval = 1h;
  Consumer& ada = consumer("ada");
  stabilize({&ada});
  REQUIRE(commit(ada, 12) == Error::none);
  CHECK(due() == MirrorDue::no);
  leave(ada.request.member);
  CHECK(due() == MirrorDue::change);
}

TEST_CASE_FIXTURE(CopiedEveryTenSeconds, "the mirror visits a group only while it has something to do for it") {
  const auto visits = [&] {
    int count = 0;
    run_on_coordinator(
        [&](StepContext&, PartitionGroups& state) { state.each_needing_mirror([&](Group&) { ++count; }); });
    return count;
  };
  CHECK(visits() == 0);
  commit(12);
  CHECK(visits() == 1);
  pass({11, 20});
  CHECK(visits() == 0);
}

TEST_CASE_FIXTURE(LocalGroup, "the record of the cluster's copy is the same after packing") {
  std::mt19937_64 random(1);
  const auto any = [&] { return static_cast<int64_t>(random()) >> random() % 64; };
  for (int round = 0; round < 200; ++round) {
    UpstreamCopy::Partitions copy;
    for (int32_t index = 0; copy.size() <= random() % 20; index += 1 + static_cast<int32_t>(random() % 1000)) {
      copy.push_back({index, random() % 2 == 0, any(), random() % 2 == 0 ? -1 : any()});
      if (random() % 2 == 0) copy.back().imported = Timestamp{std::chrono::milliseconds{any()}};
    }
    run([&](StepContext& step, Group& found) {
      found.write_copy(step, "t", copy);
      found.upstream_copy.pack();
      CHECK(std::ranges::equal(found.upstream_copy.of("t"), copy));
    });
  }
}

struct ManyStaticMembers : LocalGroup {
  std::vector<Consumer*> all;

  ManyStaticMembers() {
    for (int number = 0; number < 100; ++number)
      all.push_back(&consumer("c", InstanceId{"instance-" + std::to_string(number)}));
    stabilize(all);
  }

  // Gives the bytes that it wrote.
  size_t restart_member(size_t number) {
    const size_t before = log_size();
    all[number]->request.member = {};
    join(*all[number]);
    REQUIRE(all[number]->join_error() == Error::none);
    return log_size() - before;
  }

  void check_all_are_known() {
    for (const Consumer* one : all) CHECK(heartbeat(*one) == Error::none);
  }
};

TEST_CASE_FIXTURE(ManyStaticMembers, "a static member's restart stores that member alone, and is recovered") {
  const Consumer former = *all[7];
  for (const size_t number : {0, 7, 7, 9}) CHECK(restart_member(number) < 200);
  SUBCASE("from the journal") {}
  SUBCASE("after a compaction") { compact_and_reverse_log(); }
  restart();
  check_all_are_known();
  CHECK(heartbeat(former) == Error::fenced_instance_id);
  join(*all[1]);
  CHECK(all[1]->joined->leader == all[0]->request.member);
}

TEST_CASE_FIXTURE(ManyStaticMembers, "the group's next record outdates the members' own, also across a recovery") {
  restart_member(7);
  restart();
  record_level = 1;
  CHECK(restart_member(7) > 5000);  // an instance of the first release could not read the other record
  SUBCASE("from the journal") {}
  SUBCASE("after a compaction") { compact_and_reverse_log(); }
  restart();
  check_all_are_known();
}

TEST_CASE_FIXTURE(Scenario, "deleted groups stay within the history's budget, and the latest can be brought back") {
  settings.history_bytes = 100'000;
  for (int number = 0; number < 1000; ++number) {
    id = GroupId{"g" + std::to_string(number)};
    adopt();
    commit(1);
    advance(10ms);
    REQUIRE(run(delete_group) == Error::none);
  }
  advance(2s);
  size_t remembered = 0;
  run_on_coordinator([&](StepContext&, PartitionGroups& state) {
    state.each([&](Group& found) { remembered += found.history.entries().empty() ? 0 : 1; });
    CHECK(state.history_bytes() <= settings.history_bytes);
    CHECK(state.history_bytes() >= remembered * sizeof(Group));
  });
  CHECK(remembered >= 10);
  CHECK(run([](StepContext&, Group& found) { return found.history.undoable().has_value(); }));
}

}  // namespace
}  // namespace dogear::groups
