"""Instances of this release and of the first one, side by side."""

import itertools
from contextlib import ExitStack, closing

import pytest

from harness import released
from harness.committers import Committer, Committers, groups_on_each
from harness.failures import failure
from harness.sides import Side
from harness.waiting import until
from harness.workload import Workload


@pytest.mark.full
def test_a_rolling_upgrade_from_the_first_release_loses_nothing_and_evicts_nobody(plan, through, jvm):
    deployment = plan(3, balanced=True)
    for instance in deployment.instances:
        instance.program = released.binary()
    lab = through(deployment.start())
    groups = groups_on_each(lab.name("group"), 6)
    each = [Committer(group, number, lab.coordinator(group).address) for group in groups for number in range(3)]
    large = [Side(lab, group + "-large", lab.topic(partitions=100)) for group in groups[:2]]

    with ExitStack() as cleanup:
        clients = cleanup.enter_context(closing(Committers(lab.topic(), each)))
        work = cleanup.enter_context(closing(Workload(lab, jvm, lab.topic(partitions=2), 2)))
        members = [work.consumer("confluent", name) for name in "ab"]
        work.settle(*members)
        rebalances, rounds = [list(one.rebalances) for one in members], itertools.count(1)

        def carry_on():
            """With enough for large snapshots, which the first release must still be able to read."""
            number = next(rounds)
            for side in large * 3:
                until(lambda side=side: side.commit(dict.fromkeys(range(100), number), "m" * 4000) is None, "a commit")
            work.append(1)
            work.wait_for_commits(number)
            clients.wait_for_progress()
            return number

        for instance in deployment.instances:
            carry_on()
            with failure("SIGTERM", deployment, instance):
                instance.program = None
            if instance is deployment.instances[0]:
                for way, victim in itertools.product(("kill", "freeze"), deployment.instances[:2]):
                    with failure(way, deployment, victim):
                        carry_on()
        last = carry_on()
        assert [one.rebalances for one in members] == rebalances
    for side in large:
        assert side.offsets(named=False) == dict.fromkeys(range(100), last)
    assert deployment.instances[0].admin.status()["conflicts"] == 0
