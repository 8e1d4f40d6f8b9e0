"""Starting before the cluster, and stopping on SIGTERM."""

from contextlib import closing

from harness.groups import Group, Member, committing
from harness.kafka import Kafka
from harness.lab import Lab
from harness.waiting import until


def test_it_is_alive_but_not_ready_until_the_cluster_is_up(configure):
    with closing(Kafka()) as kafka:
        dogear = configure(kafka.bootstrap)
        dogear.launch()
        assert until(lambda: dogear.status("/healthz"), "the HTTP port") == 200
        assert dogear.status("/readyz") == 503

        kafka.start()
        dogear.wait_until_ready()
        with closing(Lab(kafka, dogear)) as lab:
            group, topic = Group(lab), lab.topic()
            group.commit(committing(topic, {0: 5}))
            assert group.offsets() == {topic.name: {0: 5}}


def test_sigterm_ends_the_wait_for_a_cluster(configure):
    with closing(Kafka()) as never_started:
        dogear = configure(never_started.bootstrap)
        dogear.launch()
        until(lambda: dogear.status("/healthz"), "the HTTP port")
        assert dogear.stop() == 0


def test_an_unknown_path_is_not_found(dogear):
    assert [dogear.status(path) for path in ("/healthz", "/readyz", "/no-such-page")] == [200, 200, 404]


def test_sigterm_exits_cleanly_and_keeps_offsets_and_members(lab, dogear):
    group, topic = Group(lab), lab.topic()
    group.form(ada := Member(group, "ada"))
    for offset in (5, 6):
        ada.commit(committing(topic, {0: offset}))
        assert dogear.stop() == 0
        assert group.connection.closed_by_peer()
        dogear.start()
        group.connection = lab.coordinator(group.id)
        assert group.offsets() == {topic.name: {0: offset}}
        assert ada.heartbeat()["ErrorCode"] == 0


def test_sigterm_does_not_wait_for_a_parked_join_or_half_a_frame(lab, dogear):
    group = Group(lab)
    group.form(Member(group, "ada"))
    Member(group, "bob").enter()
    group.reach("PreparingRebalance", 2)
    lab.connect().socket.sendall(b"\0\0\0\x20\0\3")
    assert dogear.stop() == 0
