"""An instance is killed, stopped or frozen, and another carries on with its groups."""

import threading
import time

import pytest
from spread import group_on_each

from harness.groups import Group, committing, error_codes
from harness.sasl import CLOSED, outcome
from harness.sides import Side
from harness.waiting import until
from harness.workload import span


def commit(connection, group, offset):
    connection.send("OffsetCommit", 9, GroupId=group.id, Topics=[committing(group.topic, {0: offset})])


def fetch(connection, group):
    connection.send("OffsetFetch", 7, GroupId=group.id, Topics=None)


def fetched(reply):
    return reply["Topics"][0]["Partitions"][0]["CommittedOffset"] if reply["ErrorCode"] == 0 else None


@pytest.fixture
def deployment(plan, request):
    return plan(**getattr(request, "param", {})).start()


@pytest.mark.parametrize("deployment", [{"balanced": True, "partitions": 1}], indirect=True, ids=["haproxy"])
@pytest.mark.parametrize("client", ["confluent", pytest.param("java", marks=pytest.mark.full)])
def test_members_of_both_protocols_carry_on_without_a_rebalance(deployment, workload, client):
    works = {protocol: workload(2) for protocol in ("classic", "consumer")}
    members = []
    for protocol, work in works.items():
        # Java forgets its metadata when every connection breaks at once, and its leader then asks for a rebalance.
        settings = {"metadata.recovery.strategy": "none"}
        pair = [work.consumer(client, name, protocol=protocol, settings=settings) for name in "ab"]
        work.settle(*pair)
        members += pair

    def state():
        admin = deployment.running[0].admin
        timelines = [admin.get(f"/v1/groups/{work.group}/timeline")["rebalances"] for work in works.values()]
        ids = [sorted(one["MemberId"] for one in work.describe_any()["Members"]) for work in works.values()]
        return [len(one) for one in timelines], ids, [list(member.rebalances) for member in members]

    def consume(end):
        for work in works.values():
            work.append(5)
        for work in works.values():
            work.wait_for_commits(end)

    consume(5)
    before, group = state(), works["classic"].group
    for end, way in ((10, "stop"), (15, "kill")):
        owner = deployment.start().owner(group)
        began = time.monotonic()
        ending = threading.Thread(target=getattr(owner, way))
        ending.start()
        [successor] = deployment.others(owner)
        path = f"/v1/groups/{group}"
        until(lambda: successor.admin.call("GET", path)[1].get("instance") == str(successor.peer), "the takeover")  # noqa: B023
        print(f"takeover after {way}: {time.monotonic() - began:.2f} s")
        ending.join()
        consume(end)
        assert state() == before

    for first, second in (members[:2], members[2:]):
        assert sorted(first.records + second.records) == span(0, 15, range(2))


def test_a_frozen_instance_acknowledges_nothing_and_serves_nothing_stale(deployment, through, topic):
    frozen, survivor = deployment.instances
    own, foreign = group_on_each(through(survivor), deployment, topic)
    writer, reader, passer = (Group(through(frozen), group_id=own.id).connection for _ in range(3))
    # With these the broker's verdicts are cached, so that only the lease stands between a request and its answer.
    for connection, group in ((writer, own), (reader, own), (passer, foreign)):
        commit(connection, group, 1)
        fetch(connection, group)
        assert (error_codes(connection.receive()), fetched(connection.receive())) == ([0], 1)

    frozen.freeze()
    commit(writer, own, 2)
    commit(passer, foreign, 2)
    until(lambda: own.commit({0: 3}) is None, "the takeover")
    foreign.commit({0: 3})
    fetch(reader, own)
    frozen.thaw()

    # The client has given these commits up and made later ones, which they must not overwrite.
    assert outcome(lambda: error_codes(writer.receive())) == CLOSED
    assert outcome(lambda: error_codes(passer.receive())) == CLOSED
    assert outcome(lambda: fetched(reader.receive())) in (CLOSED, 3)
    deployment.settle()
    for instance in deployment.instances:
        for group in (own, foreign):
            Side(through(instance), group.id, topic).expect({0: 3})
