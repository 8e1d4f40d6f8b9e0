"""Whichever instance a client or an operator asks, the answer is about all of them."""

import json
import socket

import pytest
from spread import group_on_each

from harness import partitions
from harness.consumer_groups import NewMember, describe
from harness.deployment import Deployment
from harness.groups import Group, Member, committing, delete_topic, error_codes, listed
from harness.sides import Side
from harness.waiting import until, until_equal
from harness.wire import Connection

COORDINATOR_LOAD_IN_PROGRESS = 14


@pytest.fixture(scope="module")
def shared(clusters):
    with Deployment(clusters.get("single"), 3, enable_faults=True, lag_interval_ms=200) as deployment:
        yield deployment


@pytest.fixture
def deployment(shared, configure):
    yield shared
    print(shared.log)
    shared.check_alive()


@pytest.fixture
def groups(lab, deployment, topic):
    return group_on_each(lab, deployment, topic)


def ask(instance, *words):
    return json.loads(instance.admin.do(*words, "--json"))


def test_each_instance_reads_what_the_others_committed(deployment, through, groups, topic):
    for group in groups:
        sides = [Side(through(instance), group.id, topic) for instance in deployment.instances]
        for offset, writer in enumerate(sides, 10):
            writer.commit({0: offset})
            assert [reader.offsets() for reader in sides] == [{0: offset}] * 3


def test_members_of_one_group_come_through_different_instances(deployment, through, lab, topic):
    classic, newer = lab.name("classic"), lab.name("newer")
    labs = [through(instance) for instance in deployment.instances]
    members = [Member(Group(one, group_id=classic), f"member{index}") for index, one in enumerate(labs)]
    members[0].group.form(*members)
    assert [member.heartbeat()["ErrorCode"] for member in members] == [0, 0, 0]

    members = [NewMember(Group(one, group_id=newer), "member", topic).join() for one in labs]
    until_equal(lambda: [(member.beat(), len(member.owned)) for member in members], [(0, 1)] * 3)
    assert [len(describe(member.group)["Members"]) for member in members] == [3, 3, 3]


def test_pipelined_requests_for_several_owners_are_answered_in_order(lab, groups, topic):
    connection = lab.connect()
    turns = list(enumerate(groups * 20))
    for offset, group in turns:
        connection.send("OffsetCommit", 9, GroupId=group.id, Topics=[committing(topic, {0: offset})])
        connection.send("OffsetFetch", 7, GroupId=group.id, Topics=None)
        connection.send("Metadata", 12, Topics=[])
    for offset, _ in turns:
        assert error_codes(connection.receive()) == [0]
        assert connection.receive()["Topics"][0]["Partitions"][0]["CommittedOffset"] == offset
        assert connection.receive()["Brokers"]


def test_listings_and_batches_cover_every_instance(deployment, groups):
    ids = sorted(group.id for group in groups)
    for instance in deployment.instances:
        with deployment.connect(instance) as connection:
            assert sorted(one["GroupId"] for one in listed(connection, groups)) == ids
            described = connection.call("DescribeGroups", 5, Groups=ids)["Groups"]
            assert sorted((one["GroupId"], one["GroupState"]) for one in described) == [(id, "Empty") for id in ids]
            fetched = connection.call("OffsetFetch", 9, Groups=[{"GroupId": id, "Topics": None} for id in ids])
            offsets = {
                one["GroupId"]: one["Topics"][0]["Partitions"][0]["CommittedOffset"] for one in fetched["Groups"]
            }
            assert offsets == dict.fromkeys(ids, 1)
        assert [instance.admin.listed()[id]["owner"] for id in ids] == ["local"] * 3
        assert set(ids) <= {line.partition(",")[0] for line in instance.admin.do("offsets", "export", "--csv").split()}

    with deployment.connect(deployment.instances[0]) as connection:
        results = connection.call("DeleteGroups", 2, GroupsNames=ids)["Results"]
    assert sorted((one["GroupId"], one["ErrorCode"]) for one in results) == [(id, 0) for id in ids]
    assert [group.offsets() for group in groups] == [{}] * 3


def test_status_and_describe_name_the_instances(deployment, groups):
    for instance, group in zip(deployment.instances, groups, strict=True):
        status = ask(instance, "status")
        shares = {one["address"]: one["partitions"] for one in status["instances"]}
        assert shares == {str(one.peer): 2 for one in deployment.instances}
        assert status["local_groups"] == sum(one["local_groups"] for one in status["instances"]) >= 3
        assert (status["log"]["storage"], status["log"]["health"]) == ("replicated", "writable")
        assert str(instance.peer) in deployment.others(instance)[0].admin.do("groups", "describe", group.id)


def test_lag_covers_every_instance(deployment, lab, groups, topic):
    partitions.append(lab, topic, 5)

    def lags(instance):
        rows = {one["group"]: one["lag"] for one in ask(instance, "groups", "lag")["groups"]}
        return [rows.get(group.id) for group in groups]

    until_equal(lambda: list(map(lags, deployment.instances)), [[4, 4, 4]] * 3)
    assert ask(deployment.instances[0], "groups", "lag", groups[1].id)["lag"] == 4


def test_a_reset_is_made_shown_and_undone_from_other_instances(deployment, lab, groups, topic):
    group, (_, second, third) = groups[0], deployment.instances
    partitions.append(lab, topic, 5)
    second.admin.do("offsets", "reset", group.id, "--topic", f"{topic.name}:0", "--to-latest", "--execute")
    group.expect({0: 5})
    [reset] = [one for one in ask(third, "groups", "history", group.id)["entries"] if one["kind"] == "reset"]
    assert reset["offsets"] == [{"topic": topic.name, "partition": 0, "before": 1, "offset": 5}]
    assert "127.0.0." in reset["by"]
    third.admin.do("offsets", "undo", group.id, "--execute")
    group.expect({0: 1})


def test_an_import_of_offsets_reaches_every_owner(deployment, lab, groups, topic, tmp_path):
    partitions.append(lab, topic, 5)
    (tmp_path / "offsets.csv").write_text("".join(f"{group.id},{topic.name},0,3\n" for group in groups))
    deployment.instances[1].admin.do("offsets", "import", str(tmp_path / "offsets.csv"), "--execute")
    assert [group.offsets() for group in groups] == [{0: 3}] * 3


def test_a_retention_rule_holds_on_every_instance(deployment, groups):
    first, second, third = deployment.instances
    first.admin.do("retention", "set", "group-*", "1000d")
    try:
        assert ask(second, "retention", "list")["rules"] == [{"pattern": "group-*", "retention_ms": 86_400_000_000}]

        def days_kept(group):
            lag = ask(second, "groups", "lag", group.id)
            return round(((lag["expires_ms"] or 0) - lag["partitions"][0]["commit_time_ms"]) / 86_400_000)

        until_equal(lambda: list(map(days_kept, groups)), [1000] * 3)
    finally:
        third.admin.do("retention", "remove", "group-*")
    assert ask(first, "retention", "list")["rules"] == []


def test_a_group_is_paused_and_resumed_from_other_instances(deployment, lab, topic):
    member = NewMember(Group(lab), "member", topic).join()
    first, second = deployment.others(deployment.owner(member.group.id))
    until_equal(lambda: (member.beat(), len(member.owned)), (0, 3))
    first.admin.do("groups", "pause", member.group.id)
    until_equal(lambda: (member.beat(), len(member.owned)), (0, 0))
    second.admin.do("groups", "resume", member.group.id)
    until_equal(lambda: (member.beat(), len(member.owned)), (0, 3))


def test_a_fault_rule_counts_its_hits_across_instances(deployment, groups, topic):
    first, second, third = deployment.instances
    rule = "--api", "OffsetCommit", "--group", groups[0].id, "--error", "COORDINATOR_LOAD_IN_PROGRESS", "--times", "2"
    second.admin.do("faults", "add", *rule)
    codes = []
    for instance in (third, second, first):
        with deployment.connect(instance) as connection:
            commit = {"GroupId": groups[0].id, "Topics": [committing(topic, {0: 7})]}
            codes += error_codes(connection.call("OffsetCommit", 9, **commit))
    assert codes == [COORDINATOR_LOAD_IN_PROGRESS, COORDINATOR_LOAD_IN_PROGRESS, 0]
    assert [one["hits"] for one in ask(third, "faults", "list")["rules"]] == [2]
    first.admin.do("faults", "clear")
    assert ask(second, "faults", "list")["rules"] == []


def test_each_owner_mirrors_and_releases_its_groups(deployment, direct, groups, topic):
    for group in groups:
        Side(direct, group.id, topic).wait_for({0: 1})
        deployment.instances[0].admin.do("groups", "release", group.id)
        group.commit({0: 2})
        assert Side(direct, group.id, topic).offsets() == {0: 2}


def test_members_show_their_own_hosts_behind_haproxy(plan, through, topic):
    deployment = plan(balanced=True).start()
    lab = through(deployment)
    group = Group(lab)
    hosts = ["127.0.0.101", "127.0.0.102"]
    members = [Member(group, host) for host in hosts]
    for member in members:  # Consecutive connections go to different instances.
        member.connection.close()
        member.connection.socket = socket.create_connection(deployment.address(), 30, (member.alias, 0))
    group.form(*members)
    shown = {one["ClientId"]: one["ClientHost"] for one in group.describe()["Members"]}
    assert shown == {host: f"/{host}" for host in hosts}

    instance = deployment.instances[0]
    with Connection(instance.address()) as bare:
        bare.send("ApiVersions", 0)
        assert bare.closed_by_peer()
    until(lambda: "PROXY header" in instance.log, "the cause in the log")


@pytest.mark.parametrize("version", [9, 10])
def test_a_members_commit_to_a_recreated_topic_is_kept_though_the_owner_relayed_no_metadata(lab, version):
    topic, group = lab.topic(), Group(lab)
    member = Member(group, "member", topics=(topic,))
    group.form(member)
    for offset in (1, 2):
        assert error_codes(member.commit(committing(topic, {0: offset}), version=version)) == [0]
    delete_topic(lab, topic)
    again = lab.topic(name=topic.name)
    assert error_codes(member.commit(committing(again, {0: 3}), version=version)) == [0]
    assert group.offsets() == {topic.name: {0: 3}}
