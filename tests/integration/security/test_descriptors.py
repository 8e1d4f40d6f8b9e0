"""Connections cannot take the descriptors that commits need, or keep them for nothing."""

import contextlib
from contextlib import closing

from harness import sockets
from harness.groups import Group, Member, committing, error_codes
from harness.lab import Lab
from harness.waiting import until, until_equal


def test_idle_connections_do_not_stop_commits_the_mirror_or_large_responses(kafka, direct, configure):
    dogear = configure(kafka.bootstrap)
    dogear.wrapper = ["prlimit", "--nofile=512"]
    with closing(Lab(kafka, dogear.start())) as lab:
        topic, group = lab.topic(partitions=20), Group(lab)
        for _ in range(600):
            with contextlib.suppress(ConnectionError):
                lab.connect()
        until(lambda: "the limit on open files" in dogear.log, "a refusal")
        # Enough to fill several journal files, each of which takes a descriptor.
        for offset in range(40):
            commit = committing(topic, dict.fromkeys(range(20), offset), "m" * 4000)
            assert error_codes(group.commit(commit)) == [0] * 20
        until_equal(Group(direct, group_id=group.id).offsets, {topic.name: dict.fromkeys(range(20), 39)})
        # No descriptor is left for the pipe that a large response is spliced through.
        asked = [{"ResourceType": 4, "ResourceName": "1", "ConfigurationKeys": None}]
        reply = group.call("DescribeConfigs", 4, Resources=asked, IncludeDocumentation=True)
        assert reply["Results"][0]["ErrorCode"] == 0
        assert dogear.status("/readyz") == 200

    with closing(Lab(kafka, dogear)) as lab:
        assert Group(lab, group_id=group.id).offsets()[topic.name][0] == 39


def test_a_join_that_its_client_has_given_up_frees_its_connections(kafka, configure):
    dogear = configure(kafka.bootstrap, mirror="off").start()
    with closing(Lab(kafka, dogear)) as lab:
        group = Group(lab)
        group.form(Member(group, "slow"))
        (newcomer := Member(group, "newcomer")).enter()
        group.reach("PreparingRebalance", 2)
        before = len(sockets.connected(dogear.pid, kafka.address().port))
        for _ in range(20):
            abandoned, newcomer.connection = newcomer.connection, lab.open(newcomer.connection.address)
            newcomer.send_join()
            until(lambda: sockets.all_read(newcomer.connection), "the join to be read")
            abandoned.close()
        # dogear's own client may have opened a few meanwhile.
        until(lambda: len(sockets.connected(dogear.pid, kafka.address().port)) < before + 5, "them to be closed")
        assert newcomer.waiting()
