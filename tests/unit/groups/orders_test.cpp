// Pausing and seeking one partition, and draining one member.
#include "proxy/groups/commits/commit_rights.h"
#include "proxy/groups/commits/late_commits.h"
#include "proxy/groups/membership/pause_and_fence.h"
#include "tests/unit/groups/steered_group.h"

namespace dogear::groups {
namespace {

using OperatedConsumers = Operated<SharedGroup>;

TEST_CASE_FIXTURE(ReadingGroup, "a pause of one partition takes it from its owner alone, who may commit until then") {
  pause({0});
  restart();
  CHECK(heartbeat(bob) == Error::none);
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
  CHECK(after_commit(ada, 0, 10) == 10);
  CHECK(rejoin(ada) == Indexes{2});
  CHECK(ada.joined->members.empty());
  CHECK(after_commit(ada, 0, 20) == 10);
  restart();
  beat_for({&ada, &bob}, 90s);
  resume({0});
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
  CHECK(rejoin(ada) == Indexes{0, 2});
  beat_for({&ada, &bob}, 5s);
  CHECK(epoch() == 1);
  CHECK(group().steering->empty());
}

TEST_CASE_FIXTURE(ReadingGroup, "a paused topic stays so through a rebalance, and can be resumed in part") {
  pause({});
  join(cyd);
  rebalance({&ada, &bob});
  CHECK(given(ada).empty());
  resume({3});
  CHECK(heartbeat(bob) == Error::none);
  CHECK(rejoin(ada) == Indexes{3});
}

TEST_CASE_FIXTURE(ReadingGroup, "a seek ignores the owner's commits until it has let go") {
  after_commit(bob, 1, 100);
  seek(1, 5);
  restart();
  CHECK(after_commit(bob, 1, 150) == 5);
  CHECK(after_commit(bob, 3, 150) == 150);
  CHECK(heartbeat(ada) == Error::none);
  CHECK(heartbeat(bob) == Error::rebalance_in_progress);
  SUBCASE("an eager one by rejoining") { CHECK(rejoin(bob) == Indexes{1, 3}); }
  SUBCASE("a cooperative one by rejoining without it") {
    CHECK(rejoin(bob, {1, 3}) == Indexes{3});
    CHECK(after_commit(bob, 1, 160) == 5);
    CHECK(rejoin(bob, {3}) == Indexes{1, 3});
  }
  SUBCASE("one that cannot say what it owns by being given an assignment without it") {
    CHECK(rejoin(bob, {}, 0) == Indexes{3});
    CHECK(heartbeat(bob) == Error::rebalance_in_progress);
    CHECK(rejoin(bob, {}, 0) == Indexes{1, 3});
  }
  CHECK(after_commit(bob, 1, 6) == 6);
  beat_for({&ada, &bob}, 5s);
  CHECK(epoch() == 1);
  const auto is_ignored = [](const auto& one) { return one.second.head.kind() == History::Kind::ignored; };
  const auto entry = std::ranges::find_if(group().history.entries(), is_ignored);
  REQUIRE(entry != group().history.entries().end());
  CHECK(entry->second.read().topics.at(0).before.at(0).offset == 150);
}

TEST_CASE_FIXTURE(ReadingGroup, "for a while after a forward seek, a commit of an old record does not take it back") {
  after_commit(bob, 1, 20);
  seek(1, 41);
  rejoin(bob);
  CHECK(after_commit(bob, 1, 45) == 45);
  CHECK(after_commit(bob, 1, 21) == 45);
  SUBCASE("after that it is a rewind like any other") { beat_for({&ada, &bob}, late_commit_time); }
  SUBCASE("unless a tool has since gone back further") {
    leave(ada.request.member);
    leave(bob.request.member);
    REQUIRE(commit(0, "t", 1) == Error::none);
    bob.request.member = {};
    stabilize({&bob});
  }
  CHECK(after_commit(bob, 1, 21) == 21);
}

TEST_CASE_FIXTURE(ReadingGroup, "a forward seek still holds after it is repeated, or taken back in part") {
  after_commit(bob, 1, 20);
  seek(1, 41);
  rejoin(bob);
  for (const int64_t offset : {41, 30}) {
    seek(1, offset);
    rejoin(bob);
    CHECK(after_commit(bob, 1, 21) == offset);
  }
  CHECK(after_commit(bob, 1, 31) == 31);
}

TEST_CASE_FIXTURE(ReadingGroup, "a forward seek holds against an owner that was out of the group just then") {
  after_commit(bob, 1, 20);
  leave(ada.request.member);
  leave(std::exchange(bob.request.member, {}));
  seek(1, 41);
  stabilize({&bob});
  CHECK(after_commit(bob, 1, 21) == 41);
}

TEST_CASE_FIXTURE(ReadingGroup, "the history has each pause and drain, and undo passes over them") {
  seek(1, 5);
  pause({0, 1});
  resume({0});
  drain({{.value = "bob"}});
  drain({});
  restart();
  std::vector<std::string> orders;
  for (const auto& [number, entry] : group().history.entries()) {
    if (const auto note = entry.read().note) orders.push_back(std::string(name_of(entry.head.kind())) + " " + *note);
  }
  CHECK(orders == std::vector<std::string>{"pause \"t\":0,1", "resume \"t\":0", "drain some", "undrain some"});
  CHECK(group().history.entries().at(*group().history.undoable()).head.kind() == History::Kind::reset);
}

TEST_CASE_FIXTURE(ReadingGroup, "a drain is harmful if it leaves a topic without a reader") {
  subscribe(cyd, {}, 1, "u");
  join(cyd);
  rebalance({&ada, &bob});
  CHECK(why_drain_is_harmful(group(), {.value = "bob"}).empty());
  CHECK(why_drain_is_harmful(group(), {.value = "cyd"}).contains("topic \"u\""));
  CHECK(why_drain_is_harmful(group(), {.value = "???"}).contains("nothing would be read"));
  advance(1h);
  CHECK(why_drain_is_harmful(group(), {.value = "*"}).contains("nothing would be read"));
}

TEST_CASE_FIXTURE(ClassicReaders, "a drain is about a static member's present process") {
  Consumer& green = consumer("green");
  bob.request.instance = green.request.instance = InstanceId{"second"};
  stabilize({&ada, &bob});
  drain({{.value = "bob"}});
  rebalance({&ada, &bob});
  REQUIRE(given(bob).empty());
  subscribe(green);
  join(green);
  rebalance({&ada});
  sync(green);
  restart();
  CHECK(given(green) == Indexes{1, 3});
  CHECK(counts().drained_members == 0);
}

TEST_CASE_FIXTURE(ReadingGroup, "a transaction with a partition that is being taken back is refused") {
  const auto verdict = [&](const MemberId& member, int32_t partition, int64_t offset = 150) {
    TxnOffsetCommitRequest request{.group = id, .generation = member.empty() ? -1 : 1, .member = member};
    request.topics = {{"t", topic_id, {{partition, offset}}}};
    const TxnOffsetCommitResponse response{.topics = {{.partitions = {{}}}}};
    return run([&](StepContext& step, Group& found) { return admit(step, found, request, 3, response); });
  };
  seek(1, 5);
  CHECK(verdict(bob.request.member, 1) == Error::illegal_generation);
  CHECK(verdict({}, 1) == Error::illegal_generation);
  CHECK(verdict(bob.request.member, 3) == Error::none);
  CHECK(verdict(ada.request.member, 1, 5) == Error::none);
  rejoin(bob);
  CHECK(verdict(bob.request.member, 1) == Error::none);
}

TEST_CASE_FIXTURE(ReadingGroup, "an owner that only sends heartbeats is removed when it has had its time") {
  auto time = 61s;
  SUBCASE("its rebalance timeout") { seek(1, 5); }
  SUBCASE("a few seconds") {
    seek(1, 5, StuckOwners::evict);
    restart();
    time = 5s;
  }
  for (; time > 0s; --time) {
    REQUIRE(heartbeat(bob) == Error::rebalance_in_progress);
    beat_for({&ada}, 1s);
  }
  CHECK(heartbeat(bob) == Error::unknown_member_id);
  CHECK(rejoin(ada) == Indexes{0, 1, 2, 3});
}

TEST_CASE_FIXTURE(ReadingGroup,
                  "an owner that has lost its session cannot undo a seek by committing without a generation") {
  seek(1, 5);
  advance(11s);
  REQUIRE(state() == "Empty");
  OffsetCommitRequest late = commit_request(150, "t", 1);
  late.member = bob.request.member;
  CHECK(commit(late) == Error::unknown_member_id);
}

TEST_CASE_FIXTURE(ReadingGroup, "a drained member gets nothing, does not lead, and stays drained under a new id") {
  drain({{.value = "a*"}});
  restart();
  CHECK(heartbeat(bob) == Error::rebalance_in_progress);
  rebalance({&bob, &ada});
  CHECK(bob.joined->members.size() == 1);
  CHECK(given(bob) == Indexes{0, 1, 2, 3});
  leave(std::exchange(ada.request.member, {}));
  join(ada);
  rebalance({&bob});
  sync(ada);
  CHECK(given(ada).empty());
  drain({});
  rebalance({&bob, &ada});
  CHECK(given(ada) == Indexes{0, 2});
}

TEST_CASE_FIXTURE(ReadingGroup, "what a drained cooperative member still owns goes to nobody until it has revoked it") {
  drain({{.value = "bob"}});
  subscribe(bob, {1, 3});
  rebalance({&ada, &bob});
  CHECK(given(ada) == Indexes{0, 2});
  subscribe(bob);
  join(bob);
  CHECK(rejoin(ada) == Indexes{0, 1, 2, 3});
}

TEST_CASE_FIXTURE(ReadingGroup, "an assignor's own data ends the orders, and a live reset then removes all members") {
  pause({0});
  run([](StepContext& step, Group& found) { set_paused(step, found, true); });
  Bytes with_data{encode(ConsumerAssignment{0, of_t({0}), Bytes{"tables"}}, {})};
  assignor = [&](size_t, size_t) { return with_data; };
  leave(bob.request.member);
  leave(ada.request.member);
  cyd.request.protocols.front().name = "custom";
  stabilize({&cyd});
  CHECK(cyd.synced->assignment == with_data);
  CHECK(!group().has_pause());
  restart();
  CHECK(!obstacle_to_steering(group()).empty());
  seek(0, 5);
  CHECK(heartbeat(cyd) == Error::unknown_member_id);
}

TEST_CASE_FIXTURE(OperatedConsumers, "a member of the consumer protocol gives a partition up, and then gets it back") {
  const int32_t partition = *ben.owned.begin();
  const Indexes bens = ben.owned;
  const int32_t before = epoch();
  ben.revokes = false;
  seek(partition, 5);
  restart();
  keep_beating({&amy, &ben}, 3s);
  CHECK(ben.assigned.size() == 1);
  CHECK(amy.owned.size() == 2);
  CHECK(after_commit(ben.id, ben.epoch, partition, 150) == 5);
  ben.revokes = true;
  beat(ben);
  CHECK(ben.interval == 500ms);
  beat(ben);
  CHECK(ben.owned == bens);
  CHECK(after_commit(ben.id, ben.epoch, partition, 6) == 6);
  CHECK(epoch() == before);
}

TEST_CASE_FIXTURE(OperatedConsumers,
                  "a member of the consumer protocol that an operator removes is told that it is fenced") {
  ben.revokes = false;
  SUBCASE("for being stuck") {
    seek(*ben.owned.begin(), 5, StuckOwners::evict);
    keep_beating({&amy, &ben}, 5s);
  }
  SUBCASE("with all others, while an older release runs") {
    record_level = storage::steering_level - 1;
    seek(0, 5);
    amy = {amy.id};
    beat(amy);
  }
  CHECK(beat(ben) == Error::fenced_member_epoch);
}

TEST_CASE_FIXTURE(OperatedConsumers, "a consumer group may be drained down to nobody") {
  drain({{.value = "ben"}});
  restart();
  keep_beating({&amy, &ben}, 2s);
  CHECK(amy.owned.size() == 4);
  drain({{.value = "*"}});
  keep_beating({&amy, &ben}, 2s);
  CHECK(amy.owned.size() + ben.owned.size() == 0);
  CHECK(state() == "Stable");
}

}  // namespace
}  // namespace dogear::groups
