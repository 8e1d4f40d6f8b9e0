// The classic group protocol, as its members see it.
#include "tests/unit/groups/scenario.h"

namespace dogear::groups {
namespace {

TEST_CASE_FIXTURE(LocalGroup, "a new member is given an id, waits out the initial delay, leads, and assigns") {
  send_join(ada);
  REQUIRE(ada.join_error() == Error::member_id_required);
  CHECK(ada.request.member.text.starts_with("ada-"));
  CHECK(state() == "Empty");

  send_join(ada);
  advance(2999ms);
  CHECK(state() == "PreparingRebalance");
  advance(1ms);
  REQUIRE(ada.generation() == 1);
  CHECK(ada.joined->leader.text == ada.request.member.text);
  CHECK(state() == "CompletingRebalance");

  sync(ada);
  REQUIRE(ada.sync_error() == Error::none);
  CHECK(ada.synced->assignment.data == ada.request.member.text);
  CHECK(state() == "Stable");
}

TEST_CASE_FIXTURE(LocalGroup, "a client from before v4 joins without asking for an id") {
  ada.version = 3;
  send_join(ada);
  advance(3s);
  CHECK(ada.generation() == 1);
}

TEST_CASE_FIXTURE(LocalGroup, "a newcomer prolongs the initial delay") {
  std::chrono::milliseconds total = 6s;
  SUBCASE("by as much again") {}
  SUBCASE("but not past the rebalance timeout") { total = ada.request.rebalance_timeout = 4s; }
  join(ada);
  advance(1s);
  join(bob);
  advance(total - 1s - 1ms);
  CHECK(!ada.joined);
  advance(1ms);
  CHECK(ada.generation() == 1);
  CHECK(bob.generation() == 1);
}

TEST_CASE_FIXTURE(LocalGroup, "only the leader sees the members, and a follower's sync waits for the leader's") {
  join(ada);
  join(bob);
  advance(6s);
  REQUIRE(bob.generation() == 1);
  CHECK(ada.joined->members.size() == 2);
  CHECK(bob.joined->members.empty());

  sync(bob);
  keep_alive(ada, 30s);  // bob cannot send heartbeats meanwhile, and needs none
  CHECK(!bob.synced);
  sync(ada);
  REQUIRE(bob.sync_error() == Error::none);
  CHECK(bob.synced->assignment.data == bob.request.member.text);
}

TEST_CASE_FIXTURE(LocalGroup, "a session timeout must be within the broker's bounds") {
  const auto answer_to = [&](Timeout session) {
    Consumer& one = consumer("one");
    one.request.session_timeout = session;
    send_join(one);
    return one.join_error();
  };
  CHECK(answer_to(5999ms) == Error::invalid_session_timeout);
  CHECK(answer_to(6s) == Error::member_id_required);
  CHECK(answer_to(30min) == Error::member_id_required);
  CHECK(answer_to(30min + 1ms) == Error::invalid_session_timeout);
}

TEST_CASE_FIXTURE(LocalGroup, "the longest client id still gives a member id that fits the wire") {
  Consumer& wordy = consumer(std::string(max_string_size, 'w'));
  stabilize({&wordy});
  CHECK(wordy.request.member.text.size() == max_string_size);
}

TEST_CASE_FIXTURE(LocalGroup, "members vote among the protocols that all of them have") {
  Consumer& cy = consumer("cy");
  ada.supports({"range", "sticky"});
  bob.supports({"mine", "sticky", "range"});
  cy.supports({"mine", "sticky", "range"});
  stabilize({&ada, &bob, &cy});
  CHECK(ada.joined->protocol.value_or("") == "sticky");
}

TEST_CASE_FIXTURE(StableGroup, "a stranger that cannot take part is refused without a rebalance") {
  Consumer& cy = consumer("cy");
  Error expected = Error::inconsistent_group_protocol;
  SUBCASE("for its protocols") { cy.supports({"sticky"}); }
  SUBCASE("for having none") { cy.supports({}); }
  SUBCASE("for its protocol type") { cy.request.protocol_type = "connect"; }
  SUBCASE("for an id that it was not given") {
    cy.request.member = MemberId{"invented"};
    expected = Error::unknown_member_id;
  }
  SUBCASE("for the group's size") {
    settings.max_group_size = 2;
    expected = Error::group_max_size_reached;
  }
  join(cy);
  CHECK(cy.join_error() == expected);
  CHECK(heartbeat(ada) == Error::none);
}

TEST_CASE_FIXTURE(StableGroup, "a silent member is evicted when its session ends, and the survivor must rejoin") {
  advance(9999ms);
  CHECK(heartbeat(ada) == Error::none);
  advance(1ms);
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
  CHECK(heartbeat(bob) == Error::unknown_member_id);

  join(ada);
  CHECK(ada.generation() == 2);
  CHECK(heartbeat(ada, 1) == Error::illegal_generation);
  CHECK(heartbeat(ada) == Error::none);
}

TEST_CASE_FIXTURE(StableGroup,
                  "a member that keeps its session but does not rejoin is dropped at the rebalance timeout") {
  join(ada);
  keep_alive(bob, 59s);
  CHECK(!ada.joined);
  keep_alive(bob, 1s);
  REQUIRE(ada.generation() == 2);
  CHECK(ada.joined->members.size() == 1);
  CHECK(heartbeat(bob) == Error::unknown_member_id);
}

TEST_CASE_FIXTURE(LocalGroup, "a leader that never assigns is dropped, and its followers start again") {
  join(ada);
  join(bob);
  advance(6s);
  sync(bob);
  keep_alive(ada, 60s);
  CHECK(bob.sync_error() == Error::rebalance_in_progress);
  CHECK(heartbeat(ada) == Error::unknown_member_id);
  join(bob);
  REQUIRE(bob.generation() == 2);
  CHECK(bob.joined->leader.text == bob.request.member.text);
}

TEST_CASE_FIXTURE(StableGroup, "a rebalance waits for a member that has been given an id, for one session") {
  Consumer& cy = consumer("cy");
  send_join(cy);
  join(ada);
  join(bob);
  advance(9999ms);
  CHECK(!ada.joined);
  advance(1ms);
  CHECK(ada.generation() == 2);
  send_join(cy);
  CHECK(cy.join_error() == Error::unknown_member_id);
}

TEST_CASE_FIXTURE(StableGroup, "a follower that joins again causes a rebalance only if it has changed") {
  join(bob);
  CHECK(bob.generation() == 1);
  CHECK(state() == "Stable");
  bob.request.protocols[0].metadata.data += "owned partitions";
  join(bob);
  CHECK(heartbeat(ada) == Error::rebalance_in_progress);
}

TEST_CASE_FIXTURE(StableGroup, "of two joins from one member, only the newer is answered") {
  join(ada);
  join(ada);
  CHECK(ada.superseded == 1);
  join(bob);
  CHECK(ada.generation() == 2);
}

TEST_CASE_FIXTURE(StableGroup, "when the last member leaves, the group is empty and open to any protocol type") {
  CHECK(leave(ada.request.member) == Error::none);
  CHECK(leave(ada.request.member) == Error::unknown_member_id);
  CHECK(heartbeat(bob) == Error::rebalance_in_progress);
  CHECK(leave(bob.request.member) == Error::none);
  CHECK(state() == "Empty");

  restart();
  Consumer& worker = consumer("worker");
  worker.request.protocol_type = "connect";
  stabilize({&worker});
  CHECK(worker.generation() == 3);
}

struct StaticGroup : LocalGroup {
  Consumer& first = consumer("first", InstanceId{"one"});
  Consumer& restarted = consumer("restarted", InstanceId{"one"});

  StaticGroup() { stabilize({&first, &bob}); }
};

TEST_CASE_FIXTURE(StaticGroup, "a static member that restarts gets its assignment back and fences its old self") {
  join(restarted);
  SUBCASE("at once") {}
  SUBCASE("after a restart of dogear") { restart(); }
  sync(restarted);
  REQUIRE(restarted.sync_error() == Error::none);
  CHECK(restarted.synced->assignment.data == first.request.member.text);
  CHECK(heartbeat(bob) == Error::none);
  CHECK(heartbeat(first) == Error::fenced_instance_id);
  CHECK(commit(first, 5) == Error::fenced_instance_id);
  CHECK(commit(restarted, 6) == Error::none);
}

TEST_CASE_FIXTURE(StaticGroup, "a static leader that restarts is kept from assigning") {
  SUBCASE("by being told so") {
    join(restarted);
    CHECK(restarted.joined.value().skip_assignment);
    CHECK(restarted.joined->leader.text == restarted.request.member.text);
  }
  SUBCASE("or, before v9, by not being told that it leads") {
    restarted.version = 8;
    join(restarted);
    CHECK(restarted.joined.value().leader.text == first.request.member.text);
    CHECK(restarted.joined->members.empty());
  }
}

TEST_CASE_FIXTURE(StaticGroup, "a static member's waiting join is fenced by its successor's") {
  join(first);
  join(restarted);
  CHECK(first.join_error() == Error::fenced_instance_id);
  join(bob);
  CHECK(restarted.generation() == 2);
}

TEST_CASE_FIXTURE(StaticGroup, "a static member that misses a rebalance keeps its place but not the lead") {
  bob.request.protocols[0].metadata.data += "changed";
  join(bob);
  keep_alive(first, 60s);
  REQUIRE(bob.generation() == 2);
  CHECK(bob.joined->members.size() == 2);
  CHECK(heartbeat(first) == Error::illegal_generation);
}

TEST_CASE_FIXTURE(StaticGroup, "an operator removes a static member by its instance id") {
  CHECK(leave({}, InstanceId{"other"}) == Error::unknown_member_id);
  CHECK(leave(bob.request.member, InstanceId{"one"}) == Error::fenced_instance_id);
  CHECK(leave({}, InstanceId{"one"}) == Error::none);
  CHECK(heartbeat(first) == Error::unknown_member_id);
  CHECK(heartbeat(bob) == Error::rebalance_in_progress);
}

TEST_CASE_FIXTURE(StableGroup, "a restart of dogear causes no rebalance, and gives each member a whole session") {
  advance(9s);
  restart();
  advance(9s);
  sync(ada);
  REQUIRE(ada.sync_error() == Error::none);
  CHECK(ada.synced->assignment.data == ada.request.member.text);
  advance(1s);
  CHECK(heartbeat(bob) == Error::unknown_member_id);
}

TEST_CASE_FIXTURE(StableGroup, "a restart during a rebalance returns to the last stable generation") {
  join(ada);
  join(bob);
  REQUIRE(ada.generation() == 2);
  restart();
  CHECK(heartbeat(ada) == Error::illegal_generation);
  CHECK(heartbeat(ada, 1) == Error::none);
}

TEST_CASE_FIXTURE(StableGroup, "a group over a lowered size limit shrinks at the next start") {
  settings.max_group_size = 1;
  restart();
  join(bob);
  join(ada);
  CHECK(ada.join_error() == Error::group_max_size_reached);
  advance(60s);
  CHECK(bob.generation() == 2);
}

TEST_CASE_FIXTURE(StableGroup, "a listing filters by state and type, whatever their case") {
  CHECK(list(group(), {}).has_value());
  CHECK(list(group(), {{"Empty", " stable "}, {"CLASSIC"}}).has_value());
  CHECK(!list(group(), {{"Empty"}}));
  CHECK(!list(group(), {{}, {"consumer"}}));
}

TEST_CASE("a missing group is Dead, and from v6 an error whose message fits the wire whatever the id") {
  CHECK(describe(Group(GroupId{"g"}), 5).error == Error::none);
  CHECK(describe(Group(GroupId{"g"}), 5).state == "Dead");
  for (const char byte : {'g', '\x80'}) {
    const auto described = describe(Group(GroupId{std::string(max_string_size, byte)}), 6);
    CHECK(described.error == Error::group_id_not_found);
    CHECK(described.message.value().size() <= max_string_size);
  }
}

}  // namespace
}  // namespace dogear::groups
