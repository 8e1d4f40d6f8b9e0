"""An instance is killed, stopped or frozen, and another carries on with its groups."""

import json
import threading
import time
from functools import partial

import pytest
from spread import group_on_each

from harness.admin import group_path
from harness.groups import Group, committing
from harness.sasl import CLOSED, outcome
from harness.sides import Side
from harness.waiting import until
from harness.workload import span


def fetched(connection):
    return connection.receive()["Topics"][0]["Partitions"][0]["CommittedOffset"]


def serves(instance, group):
    return instance.admin.call("GET", group_path(group))[1].get("instance") == str(instance.peer)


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
        until(partial(serves, successor, group), "the takeover")
        print(f"takeover after {way}: {time.monotonic() - began:.2f} s")
        ending.join()
        consume(end)
        assert state() == before

    for first, second in (members[:2], members[2:]):
        assert sorted(first.records + second.records) == span(0, 15, range(2))


@pytest.mark.parametrize("deployment", [{"lag_interval_ms": 60_000}], indirect=True, ids=["rare rounds"])
def test_plans_and_starts_work_through_any_instance_and_lag_misses_no_group(deployment, through, topic):
    doomed, survivor = deployment.instances
    groups = group_on_each(through(survivor), deployment, topic)
    survivor.admin.do("policy", "set", "*", "--start", "earliest")
    for group in groups:
        plan = json.loads(doomed.admin.do("offsets", "reset", group.id, "--all-topics", "--to-earliest", "--json"))
        survivor.admin.do("offsets", "apply", group.id, "--plan", plan["plan_id"])
        group.expect({0: 0, 1: 0, 2: 0})
    doomed.stop()
    answer = survivor.admin.get("/v1/lag")
    assert {group.id for group in groups} <= {one["group"] for one in answer["groups"]} or "loading" in answer["error"]


def test_a_frozen_instance_acknowledges_nothing_and_serves_nothing_stale(deployment, through, topic):
    frozen, survivor = deployment.instances
    # A read waits for a write to its partition of the log. With several groups, only the lease holds some back.
    pairs = [group_on_each(through(survivor), deployment, topic) for _ in range(4)]
    own, foreign = [pair[0] for pair in pairs], pairs[0][1]
    readers = [Group(through(frozen), group_id=group.id) for group in own]
    writers = [Group(through(frozen), group_id=group.id) for group in (own[0], foreign)]

    frozen.freeze()
    for writer in writers:
        writer.connection.send("OffsetCommit", 9, GroupId=writer.id, Topics=[committing(topic, {0: 2})])
    for group in (*own, foreign):
        until(lambda group=group: group.commit({0: 3}) is None, "the takeover")
    for reader in readers:
        reader.connection.send("OffsetFetch", 7, GroupId=reader.id, Topics=None)
    frozen.thaw()

    assert {outcome(partial(fetched, reader.connection)) for reader in readers} <= {CLOSED, 3}
    # The client has given these commits up and made later ones, which they must not overwrite.
    assert [outcome(writer.connection.receive) for writer in writers] == [CLOSED, CLOSED]
    deployment.settle()
    for instance in deployment.instances:
        for group in (*own, foreign):
            Side(through(instance), group.id, topic).expect({0: 3})


def test_an_instance_that_is_killed_and_started_at_once_answers_as_soon_as_it_is_ready(deployment, through, topic):
    restarted = deployment.instances[0]
    groups = group_on_each(through(restarted), deployment, topic)
    restarted.crash_and_restart()
    with deployment.connect(restarted) as connection:
        for group in groups:
            connection.send("OffsetFetch", 7, GroupId=group.id, Topics=None)
            assert fetched(connection) == 1


def test_a_lone_instance_keeps_its_connections_through_a_restart(plan, through, topic):
    [instance] = plan(1).start().instances
    group = Group(through(instance))
    group.commit(committing(topic, {0: 1}))
    instance.restart_in_place()
    assert group.offsets() == {topic.name: {0: 1}}
