"""Saving offsets, and putting them back."""

from harness.producers import Producer
from harness.waiting import until
from harness.workload import span


def test_a_restore_puts_every_group_back_exactly(bench, new_group):
    moved, deleted, later = new_group(), new_group(), new_group()
    moved.proxied.commit({0: 5}, metadata="märk", epoch=3)
    deleted.proxied.commit({1: 6})
    before = moved.proxied.rows()
    assert bench.do("snapshots", "save", "a b&c") == "saved 2 offsets\n"

    for _ in range(2):
        moved.proxied.commit({0: 7, 2: 8})
        bench.do("groups", "delete", deleted.id)
        later.proxied.commit({0: 9})
        bench.do("snapshots", "restore", "a b&c")

        assert moved.proxied.rows() == before
        deleted.proxied.expect({1: 6})
        later.proxied.expect({})

    assert [(one["name"], one["offsets"]) for one in bench.get("/v1/snapshots")["snapshots"]] == [("a b&c", 2)]
    assert "a b&c" in bench.do("snapshots", "list")
    bench.do("snapshots", "delete", "a b&c")
    assert "there is no snapshot" in bench.refused("snapshots", "restore", "a b&c")


def test_a_running_consumer_reads_again_from_its_groups_snapshot(bench, workload, bystander):
    work = workload(1)
    work.append(1)
    member = work.consumer("confluent", "reader")
    work.wait_for_commits(1)
    bench.do("snapshots", "save", "start", "--group", work.group)
    work.append(2)
    work.wait_for_commits(3)
    bystander.check()

    bench.do("snapshots", "restore", "start")

    until(lambda: len(member.records) >= 5, "the member to read again")
    assert member.records == span(0, 3) + span(1, 3)


def test_transactions_that_have_ended_count_in_a_save_and_a_restore(bench, lab, group, topic):
    producer = Producer(lab)

    def transact(offsets):
        producer.stage(group.proxied.group(), topic, offsets)
        assert producer.end(commit=True) == 0
        producer.add(group.proxied.group())  # The broker accepts it once the last transaction is complete.

    transact({0: 1})
    bench.do("snapshots", "save", "start")
    transact({0: 2, 1: 2})
    bench.do("snapshots", "restore", "start")

    group.proxied.expect({0: 1})
