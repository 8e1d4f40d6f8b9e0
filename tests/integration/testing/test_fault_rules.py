"""Which requests a rule fires on, and which rules are refused."""

import json

import pytest

from harness import partitions, records
from harness.bench import Bench, flags
from harness.consumer_groups import NewMember
from harness.groups import Group, Member, committing, error_codes, fetching
from harness.waiting import until

ERROR, CODE = "POLICY_VIOLATION", 44  # Nothing else answers these requests with it.


def fails(group, topic, **options):
    [code] = error_codes(group.commit(committing(topic, {0: 1}), **options))
    return code == CODE


def pattern(group, topic, count):
    return "".join("x" if fails(group, topic) else "." for _ in range(count))


def test_a_request_must_meet_every_matcher(bench, lab, topic):
    group, other_group, other_topic = Group(lab), Group(lab), lab.topic()
    rule = bench.add(api="OffsetCommit", group=group.id, client_id="lab", member="ada", topic=topic.name, error=ERROR)

    assert not fails(other_group, topic, MemberId="ada")
    assert not fails(group, other_topic, MemberId="ada")
    assert not fails(group, other_topic, MemberId="ada", version=10)
    assert not fails(group, topic, MemberId="bob")
    assert group.fetch([fetching(topic)], MemberId="ada")["Groups"][0]["ErrorCode"] != CODE
    group.connection.client_id = "another"
    assert not fails(group, topic, MemberId="ada")
    group.connection.client_id = "lab"

    assert fails(group, topic, MemberId="ada")
    assert fails(group, topic, MemberId="bob", GroupInstanceId="ada")
    assert fails(group, topic, MemberId="ada", version=10), "it names the topic by its id"
    assert (bench.rule(rule)["matched"], bench.rule(rule)["hits"]) == (3, 3)
    assert {one["offsets"][0]["topic"] for one in bench.record(group.id, "fault")} == {topic.name}


def test_a_rule_without_an_api_matches_all_that_name_its_member(bench, lab, topic):
    classic, newer = Group(lab), Group(lab)
    ada, bob = Member(classic, "ada"), Member(classic, "bob")
    classic.form(ada, bob)
    cy, di = NewMember(newer, "cy", topic).join(), NewMember(newer, "di", topic).join()
    for member in (ada, cy):
        bench.add(member=member.id, error=ERROR)

    assert [ada.heartbeat()["ErrorCode"], ada.sync()["ErrorCode"], ada.leave()["ErrorCode"]] == [CODE] * 3
    assert [cy.beat(), *cy.commit(topic, {0: 1}), newer.fetch(MemberId=cy.id)["Groups"][0]["ErrorCode"]] == [CODE] * 3
    assert (bob.heartbeat()["ErrorCode"], di.beat()) == (0, 0)


@pytest.mark.parametrize("version", [12, 13], ids=["by name", "by id"])
def test_relayed_requests_match_by_topic(bench, lab, topic, version):
    other, batch = lab.topic(), records.batch([b"x" * 100_000])
    connection = partitions.leader(lab, topic)
    partitions.leader(lab, other)
    bench.add(topic=topic.name, error=ERROR)

    # Sent together, so that dogear's own answers must keep their places among the broker's.
    for one in (other, topic, other):
        connection.send("Produce", version, **partitions.produce(one, batch))
    assert [partitions.produced(connection.receive())["ErrorCode"] for _ in range(3)] == [0, CODE, 0]
    for one in (other, topic, other):
        connection.send("Fetch", version, **partitions.fetch(one))
    assert [partitions.fetched(connection.receive())["HighWatermark"] for _ in range(3)] == [2, -1, 2]


@pytest.mark.parametrize(("action", "stored"), [({"error": ERROR}, 0), ({"drop_reply": True}, 1)])
def test_a_produce_that_wants_no_reply_loses_its_connection(bench, lab, direct, topic, action, stored):
    connection = partitions.leader(lab, topic)
    bench.add(api="Produce", **action)

    connection.send("Produce", 9, **partitions.produce(topic, records.batch([b"x"]), acks=0))

    assert connection.closed_by_peer()
    until(lambda: partitions.end_offset(direct.connect(), topic) == stored, f"{stored} records")


@pytest.mark.parametrize(("action", "stored"), [("close", 1), ("drop_reply", 2)])
@pytest.mark.parametrize("prefix", ["local", "upstream"])
def test_a_closing_comes_after_earlier_replies_and_before_later_requests(
    bench, new_group, topic, prefix, action, stored
):
    group = new_group(prefix)
    connection = group.proxied.group().connection
    rule = bench.add(api="OffsetCommit", skip=1, times=1, **{action: True})

    commits = ({"GroupId": group.id, "Topics": [committing(topic, {0: offset})]} for offset in (1, 2, 3))
    connection.socket.sendall(b"".join(connection.frame("OffsetCommit", 9, **one) for one in commits))

    bench.wait(rule=rule)
    assert error_codes(connection.receive()) == [0]
    assert connection.closed_by_peer()
    group.proxied.expect({0: stored})


def test_a_held_request_outlives_its_client(bench, group, topic):
    rule = bench.add(api="OffsetCommit", hold=True)
    with group.proxied.group().connection as connection:
        connection.send("OffsetCommit", 9, GroupId=group.id, Topics=[committing(topic, {0: 7})])
        bench.wait(rule=rule)

    group.proxied.expect({})
    bench.do("faults", "release", rule)
    group.proxied.wait_for({0: 7})


def test_a_numbered_rule_takes_no_id_that_is_in_use(bench):
    assert [bench.add(close=True), bench.add(id=2, close=True), bench.add(close=True)] == ["1", "2", "3"]


def test_rules_are_tried_in_order_each_with_its_own_skip_and_times(bench, lab, topic):
    group = Group(lab)
    first = bench.add(api="OffsetCommit", error=ERROR, skip=2, times=2)
    second = bench.add(api="OffsetCommit", error=ERROR, skip=3, times=1)

    assert pattern(group, topic, 8) == "..xx.x.."
    counts = [[bench.rule(rule)[key] for key in ("matched", "hits", "spent")] for rule in (first, second)]
    assert counts == [[4, 2, True], [4, 1, True]]


def test_a_seed_fixes_which_requests_fail(bench, lab, topic):
    group = Group(lab)

    def trial(seed):
        bench.add(api="OffsetCommit", error=ERROR, probability=0.25, seed=seed)
        seen = pattern(group, topic, 200)
        bench.do("faults", "clear")
        return seen

    first = trial(7)
    assert trial(7) == first != trial(8)
    assert 30 <= first.count("x") <= 70


def test_a_rule_ends_by_time_or_by_removal(bench, lab, topic):
    group = Group(lab)
    brief = bench.add(api="OffsetCommit", error=ERROR, **{"for": "1ms"})
    until(lambda: bench.rule(brief)["spent"], "the rule to end")
    assert not fails(group, topic)

    assert bench.add(id="mine", api="offsetcommit", error=ERROR.lower(), **{"for": "1h"}) == "mine"
    assert fails(group, topic)
    row = bench.do("faults", "list").splitlines()[2]
    assert row.split()[:3] == ["mine", "api=OffsetCommit", f"error={ERROR}"]
    assert "mine" in bench.refused("faults", "add", "--id", "mine", "--close")
    bench.do("faults", "remove", "mine")
    assert not fails(group, topic)
    assert [one["id"] for one in json.loads(bench.do("faults", "list", "--json"))["rules"]] == [brief]
    for verb in ("remove", "release"):
        assert "there is no rule" in bench.refused("faults", verb, "mine")


IMPOSSIBLE = [
    ({"api": "Produce", "group": "g", "close": True}, "Produce names no group"),
    ({"api": "Heartbeat", "topic": "t", "close": True}, "Heartbeat names no topic"),
    ({"api": "Fetch", "member": "m", "close": True}, "Fetch names no member"),
    ({"api": "CreateTopics", "topic": "t", "close": True}, "does not read CreateTopics for its topic"),
    ({"api": "CreateTopics", "error": ERROR}, "cannot make an error response to CreateTopics"),
    ({"api": "OffsetCommit,Produce", "group": "g", "close": True}, "Produce names no group"),
    ({"topic": "no topic", "close": True}, "is not a topic's name"),
    ({"broker": 77, "close": True}, "broker 77"),
    ({"applied": True, "close": True}, "applied goes with an error"),
    ({"api": "SaslHandshake", "close": True}, "part of a login"),
    ({"api": "Comit", "close": True}, "Kafka has no API"),
    ({"error": "OOPS"}, "Kafka has no error"),
    ({"error": "NONE"}, "NONE is not an error"),
    ({"group": "g"}, "exactly one action"),
    ({"close": True, "hold": True}, "exactly one action"),
    ({"close": True, "times": 0}, "times must be"),
    ({"close": True, "skip": -1}, "skip must be"),
    ({"close": True, "seed": 1}, "a seed is for a probability"),
    ({"close": True, "probability": 1.5}, "at most 1"),
    ({"close": True, "probability": "nan"}, "at most 1"),
    ({"close": True, "id": ""}, "must not be empty"),
]


def test_impossible_rules_are_refused_with_the_reason(bench):
    for rule, reason in IMPOSSIBLE:
        status, answer = bench.post("/v1/faults", **rule)
        assert (status, reason in answer["error"]) == (400, True), (rule, answer)
        done = bench.attempt("faults", "add", *flags(**rule))
        assert done.returncode and reason in done.stderr, (rule, done.stderr)
    for rule, reason in (({"id": 5}, "id must be a string"), ({"grup": "g"}, "there is no field")):
        assert reason in bench.post("/v1/faults", close=True, **rule)[1]["error"]
    assert bench.get("/v1/faults") == {"rules": []}


@pytest.mark.full
def test_there_is_a_limit_to_the_rules(bench):
    for number in range(1000):
        assert bench.post("/v1/faults", id=str(number), close=True)[0] == 200
    assert "1000 rules already" in bench.refused("faults", "add", "--close")


def test_nothing_of_the_bench_but_waiting_is_there_without_the_flag(kafka, configure):
    plain = Bench(configure(kafka.bootstrap).start())
    commands = ["add --close", "list", "remove 1", "clear", "release", "unavailable g --for 1s"]
    commands += ["rebalance g", "evict g m", "fence g m", "expire g"]
    for command in [*(f"faults {one}" for one in commands), "wait --rule 1", "groups record g", "snapshots save s"]:
        assert "--enable-faults" in plain.refused(*command.split()), command
    assert "no such group" in plain.timed_out("g", members=1)
