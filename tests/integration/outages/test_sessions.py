"""Kafka evicts no member for its coordinator's outage, and nor does dogear."""

import os
import signal
import time
from contextlib import closing, contextmanager

import pytest

from harness.consumer_groups import NewMember, member_ids
from harness.groups import REBALANCE_IN_PROGRESS, UNKNOWN_MEMBER_ID, Group, Member
from harness.kafka import Kafka
from harness.lab import Lab
from harness.waiting import until

SESSION_S = 4  # Also the cluster's for the consumer protocol.
TIMEOUTS = {"session_ms": SESSION_S * 1000, "rebalance_ms": SESSION_S * 1000}


@contextmanager
def killed(kafka, node):
    kafka.kill(node)
    try:
        yield
    finally:
        kafka.start()


@contextmanager
def frozen(kafka, node):
    os.kill(kafka.pids[node - 1], signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(kafka.pids[node - 1], signal.SIGCONT)


def reconnect(*groups):
    for group in groups:
        group.connection = group.lab.coordinator(group.id)


@pytest.mark.cluster("interrupted")
@pytest.mark.parametrize("outage", [frozen, pytest.param(killed, marks=pytest.mark.full)])
@pytest.mark.parametrize(
    "flags", [{}, pytest.param({"storage": "replicated"}, marks=pytest.mark.full)], ids=["local", "replicated"]
)
def test_sessions_and_rebalances_stand_still_while_the_only_broker_is_away(kafka, lab, topic, dogear, outage):
    stable, rebalancing, newer, deserted = groups = [Group(lab) for _ in range(4)]
    ada, bob, cy = Member(stable, "ada", **TIMEOUTS), *(Member(rebalancing, name, **TIMEOUTS) for name in ("bob", "cy"))
    dead, eve = Member(deserted, "dead", **TIMEOUTS), NewMember(newer, "eve", topic)
    stable.form(ada)
    deserted.form(dead)
    eve.join()
    rebalancing.form(bob)
    cy.enter()
    bob.await_rebalance()
    assert [one.heartbeat()["ErrorCode"] for one in (ada, dead)] == [0, 0]

    with outage(kafka, 1):
        time.sleep(SESSION_S + 2)
    reconnect(*groups)
    assert ada.heartbeat()["ErrorCode"] == 0
    assert member_ids(newer) == {eve.id}
    # The replicated log may have been loaded anew, without the rebalance.
    assert bob.heartbeat()["ErrorCode"] in (REBALANCE_IN_PROGRESS, *[0] * ("storage" in dogear.flags))
    deserted.reach("Empty", 0)


@pytest.mark.full
def test_only_the_groups_of_the_broker_that_is_away_stand_still(configure):
    """Without replicas, no other broker can take a group over."""
    with Kafka(2, settings={"offsets.topic.replication.factor": 1}) as kafka:
        dogear = configure(kafka.bootstrap).start()
        with closing(Lab(kafka, dogear)) as lab:

            def member_on(node):
                group = until(lambda: (one := Group(lab)).connection.address == dogear.address(node) and one, "a group")
                return Member(group, "member", **TIMEOUTS)

            dead, cut_off = member_on(1), member_on(2)
            for member in (dead, cut_off):
                member.group.form(member)
            with killed(kafka, 2):
                dead.group.reach("Empty", 0)
                until(lambda: len(lab.connect().call("Metadata", 8, Topics=[])["Brokers"]) == 1, "the fencing")
                time.sleep(2 * SESSION_S)
            reconnect(cut_off.group)
            assert cut_off.heartbeat()["ErrorCode"] == 0


@pytest.mark.full
@pytest.mark.cluster("failing")
def test_a_session_outlasts_a_coordinators_failover_and_then_runs_again(kafka, lab, dogear):
    kafka.start()
    victim = max(Group(lab).connection.address.port for _ in range(20)) - dogear.address(0).port
    assert victim != 1, "the controller coordinates every group"

    def member():
        group = until(lambda: (one := Group(lab)).connection.address == dogear.address(victim) and one, "a group")
        return Member(group, "member", **TIMEOUTS)

    alive, dead = member(), member()
    for one in (alive, dead):
        one.group.form(one)
    kafka.kill(victim)  # The controller takes 9 s to notice.
    reconnect(alive.group)
    assert alive.heartbeat()["ErrorCode"] == 0
    reconnect(dead.group)
    dead.group.reach("Empty", 0)


def test_a_broker_that_takes_no_more_connections_is_not_away(kafka, tamperer, configure):
    dogear = configure(str(tamperer.address)).start()
    with closing(Lab(kafka, dogear)) as lab:
        group = Group(lab)
        alive, dead = Member(group, "alive", session_ms=8000), Member(group, "dead", session_ms=8000)
        group.form(alive, dead)
        tamperer.takes_connections = False
        alive.await_rebalance()
        assert dead.heartbeat()["ErrorCode"] == UNKNOWN_MEMBER_ID
