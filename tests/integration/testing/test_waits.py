"""`dogear wait`: each condition, before it holds, and as it comes to hold."""

import pytest

from harness import partitions
from harness.bench import flags
from harness.consumer_groups import NewMember, assignable
from harness.groups import Group, Member
from harness.producers import Producer


def test_waiting_for_members_of_a_classic_group(bench, lab):
    group = Group(lab)
    ada, bob = Member(group, "ada"), Member(group, "bob")
    assert "but dogear coordinates no such group" in bench.timed_out(group.id, members=1)
    group.form(ada)
    assert bench.wait(group.id, members=1) == "the group is Stable with 1 members\n"

    waiting = bench.begin("wait", group.id, "--members", "2")
    bob.enter()
    group.reach("PreparingRebalance", 2)
    complaint = bench.timed_out(group.id, members=2)
    assert "waited 20 ms for group" in complaint
    assert "PreparingRebalance with 2 members, and waits for" in complaint and ada.id in complaint
    assert waiting.poll() is None
    ada.join(), bob.reply()
    group.assign(ada, bob)
    assert waiting.wait(30) == 0

    ada.leave(), bob.leave()
    bench.wait(group.id, members=0)


def test_waiting_for_members_of_the_consumer_protocol(bench, lab):
    group, topic = Group(lab), assignable(lab)
    ada, bob = NewMember(group, "ada", topic).join(), NewMember(group, "bob", topic).join()
    ada.await_revocation()
    assert "Reconciling with 2 members" in bench.timed_out(group.id, members=2)
    ada.beat(), bob.beat()
    bench.wait(group.id, members=2)


def test_waiting_for_an_offset(bench, lab, group, topic):
    group.proxied.commit({0: 4})
    assert "but the partition has no offset" in bench.timed_out(group.id, committed=f"{topic.name}:1:0")
    assert "but the partition is at 4" in bench.timed_out(group.id, committed=f"{topic.name}:0:5")
    assert bench.wait(group.id, committed=f"{topic.name}:0:3") == "the partition is at 4\n"

    waiting = bench.begin("wait", group.id, "--committed", f"{topic.name}:0:5")
    producer = Producer(lab)
    producer.stage(group.proxied.group(), topic, {0: 5})
    assert "at 4, and a transaction is open" in bench.timed_out(group.id, committed=f"{topic.name}:0:5")
    assert waiting.poll() is None
    producer.end(commit=True)
    assert waiting.wait(30) == 0


def test_waiting_for_no_lag(bench, lab, group, topic):
    other = lab.topic(partitions=1)
    partitions.append(lab, topic, 2, [0, 1])
    group.proxied.commit({0: 2})
    assert "ends at 2, and the group has no offset for it" in bench.timed_out(group.id, no_lag=True)
    group.proxied.commit({1: 2})
    bench.wait(group.id, no_lag=True)

    partitions.append(lab, topic, 1, [1])
    assert "ends at 3, and the group is at 2" in bench.timed_out(group.id, no_lag=True)
    bench.wait(group.id, no_lag=True, topic=other.name)
    assert "there is no such topic" in bench.timed_out(group.id, no_lag=True, topic=lab.name("missing"))


def test_a_wait_that_would_mislead_is_refused(bench, lab, group, topic):
    assert "no such group" in bench.refused("wait", lab.name("mistyped"), "--members", "0")
    partitions.append(lab, topic, 2)
    group.proxied.commit({0: 3})
    assert "past the end" in bench.refused("wait", group.id, "--no-lag")


def test_waiting_for_a_rule(bench, lab):
    rule, connection = bench.add(api="Heartbeat", error="NOT_COORDINATOR", skip=1), lab.connect()
    waiting = bench.begin("wait", "--rule", rule, "--hits", "2")
    for _ in range(2):
        connection.call("Heartbeat", 4, GroupId="g")
    assert "it has matched 2 requests, and fired on 1" in bench.timed_out(rule=rule, hits=2)
    assert waiting.poll() is None
    connection.call("Heartbeat", 4, GroupId="g")
    assert waiting.wait(30) == 0
    assert "there is no rule" in bench.refused("wait", "--rule", "other")


def test_a_wait_does_not_keep_dogear_from_stopping(bench, dogear):
    waiting = bench.begin("wait", "g", "--members", "1", "--timeout", "1h")
    assert bench.post("/v1/groups/g/wait", members=1, timeout_ms=200)[0] == 408
    assert (dogear.stop(), waiting.wait(30)) == (0, 1)


@pytest.mark.parametrize("words", [["g"], ["g", *flags(members=1, no_lag=True)], ["g", *flags(committed="t:0")]])
def test_a_wait_needs_one_clear_condition(bench, words):
    done = bench.attempt("wait", *words)
    assert (done.returncode, "--committed" in done.stderr) == (2, True), done.stderr
