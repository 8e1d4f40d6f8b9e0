"""The test bench with several instances, and in front of a cluster that wants a login."""

import pytest

from harness import partitions, records, system
from harness.bench import Bench
from harness.groups import Group, Member, committing, error_codes
from harness.sasl import log_in
from harness.secured import credentials, table
from harness.waiting import until


@pytest.mark.full
def test_any_instance_takes_rules_and_cues_for_the_groups_of_all(kafka, configure, direct, topic, monkeypatch):
    monkeypatch.setenv("DOGEAR_PEER_SECRET", "sixteen characters")
    shared = {"storage": "replicated", "storage_topic": direct.name("log"), "enable_faults": True, "mirror": "off"}
    shared["config"] = "[storage]\npartitions = 2"
    one, other = (configure(kafka.bootstrap, peer=f"{system.HOST}:{system.free_ports()}", **shared) for _ in range(2))
    bench = Bench(other)
    one.launch()
    other.start()
    one.wait_until_ready()
    until(lambda: [row["partitions"] for row in bench.status()["instances"]] == [1, 1], "both to have a share")
    direct.front = one
    # Their hashes differ by one, so each instance owns one of them.
    name = direct.name("group")
    groups = [Group(direct, group_id=name + suffix) for suffix in "01"]

    for group in groups:
        ada = Member(group, "ada")
        group.form(ada)
        bench.wait(group.id, members=1)
        bench.do("faults", "fence", group.id, "ada")
        assert ada.heartbeat()["ErrorCode"] == 22

        rule = bench.add(api="OffsetCommit", group=group.id, error="NOT_COORDINATOR", skip=1, times=1)
        assert [error_codes(group.commit(committing(topic, {0: offset}))) for offset in (1, 2)] == [[0], [16]]
        bench.wait(rule=rule)
    bench.do("snapshots", "save", "start")

    for group in groups:
        bench.add(api="OffsetCommit", group=group.id, drop_reply=True, times=1)
        with pytest.raises(ConnectionError):
            group.commit(committing(topic, {0: 3}))
        bench.wait(group.id, committed=f"{topic.name}:0:3")
        assert bench.story(group.id)[-2:] == [("fault", "drop_reply", 3), ("commit", "NONE", 3)]
    bench.do("snapshots", "restore", "start")

    assert [Group(direct, group_id=group.id).offsets() for group in groups] == [{topic.name: {0: 1}}] * 2
    bench.do("faults", "clear")
    assert Bench(one).get("/v1/faults") == {"rules": []}


@pytest.mark.full
@pytest.mark.cluster("secured")
def test_rules_leave_a_login_alone(kafka, configure, topic):
    dogear = configure(
        kafka.bootstrap, config=table("client", credentials("admin", "SASL_PLAINTEXT")), enable_faults=True
    )
    bench = Bench(dogear.start())
    bench.add(topic=topic.name, error="POLICY_VIOLATION")
    bench.add(client_id="lab", close=True)

    with log_in(dogear.connect(1), "admin") as connection:
        reply = connection.call("Produce", 13, **partitions.produce(topic, records.batch([b"x"])))
        assert partitions.produced(reply)["ErrorCode"] == 44
        connection.send("ListGroups", 4)
        assert connection.closed_by_peer()
