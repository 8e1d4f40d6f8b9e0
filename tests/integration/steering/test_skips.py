"""`offsets skip` gets a group past a bad record, however its owner is stuck on it."""

import subprocess

import pytest
from team import FRANZ_GO, JAVA, KAFKA_PYTHON, LIBRDKAFKA, clients

from harness import partitions
from harness.consumer import Trouble
from harness.waiting import until, until_equal
from harness.workload import span

BAD = 0, 2  # The first record after those that a team reads as it forms.


def read_apart_from_the_bad(team):
    return [record for record in team.read() if record != BAD]


def passes(team, skipped=(BAD,)):
    """Every other record is read once, and committed."""
    until_equal(lambda: read_apart_from_the_bad(team), team.written(without=skipped))
    team.work.wait_for_commits(team.end)


@clients("java", "librdkafka consumer", among=[*JAVA, *LIBRDKAFKA, *KAFKA_PYTHON, "aiokafka"])
def test_an_owner_that_retries_is_moved_on_and_back(new_team):
    team = new_team(4)
    team.form("ada", "bob", trouble=Trouble("retry", *BAD))
    owner = team.owner(0)
    team.append(3)
    until(lambda: owner.records.count(BAD) > 1, "a retry")
    until_equal(team.work.committed, {0: 2, 1: 5, 2: 5, 3: 5})
    assert "0/2" in team.do("offsets", "skip", *team.partition(0))
    assert team.work.committed()[0] == 2

    team.do("offsets", "skip", *team.partition(0), "--execute")
    passes(team)
    assert (list(team.taken()), team.rebalances()) == ([owner.options.name], [])

    tries = owner.records.count(BAD)
    team.do("offsets", "undo", "--live", "--execute")
    until(lambda: owner.records.count(BAD) > tries + 1, "the retries to begin again")
    assert team.work.committed() == {0: 2, 1: 5, 2: 5, 3: 5}


@clients("java", among=["java"])
def test_several_records_are_skipped_into_a_dead_letter_topic(new_team, lab):
    team, letters = new_team(1), lab.topic(partitions=1)
    [owner] = team.form("ada", trouble=Trouble("retry", *BAD))
    team.append(4)
    until(lambda: BAD in owner.records, "the bad record")
    team.do("offsets", "skip", *team.partition(0), "--count", "2", "--dead-letter", letters.name, "--execute")
    passes(team, skipped=span(2, 4))

    read = ["kcat", "-C", "-e", "-b", lab.front.bootstrap, "-t", letters.name]
    assert subprocess.run(read, capture_output=True, text=True, timeout=30).stdout.split() == ["0/2", "0/3"]


@clients("java", among=["java"])
def test_nothing_is_copied_into_dogears_own_topic(new_team):
    team = new_team(1)
    team.form("ada", trouble=Trouble("retry", *BAD))
    team.append(1)
    into_storage = ["--dead-letter", "__dogear_offsets", "--execute"]
    assert "dogear's own storage" in team.admin.refused(
        "offsets", "skip", team.group, *team.partition(0), *into_storage
    )


@clients("librdkafka", among=[*LIBRDKAFKA, "kafka-go", "sarama", "kafkajs", *FRANZ_GO])
def test_an_owner_that_crashes_in_a_loop_gets_past(new_team):
    team = new_team(1)
    team.shorten_sessions(1500)
    trouble = Trouble("crash", *BAD)
    team.form("ada", trouble=trouble)
    team.append(3)

    def restarting(condition):
        if not team.everyone[-1].running:
            team.start("ada", trouble=trouble)
        return condition

    until(lambda: restarting(team.read().count(BAD) >= 2), "a second crash")
    team.do("offsets", "skip", *team.partition(0), "--execute")
    until(lambda: restarting(team.work.committed() == {0: 5}), "a process to get past")
    assert (team.everyone[-1].running, team.everyone[-1].records) == (True, span(3, 5))
    passes(team)


def skip_past_a_blocked_owner(team, *flags):
    members = team.form("ada", "bob", trouble=Trouble("block", *BAD))
    owner = team.owner(0)
    [other] = set(members) - {owner}
    partitions.append(team.work.lab, team.work.topic, 3)
    until(lambda: BAD in owner.records, "the bad record")
    team.do("offsets", "skip", *team.partition(0), *flags, "--execute")
    until_equal(lambda: other.records, span(0, 2, [1]) + span(3, 5))
    until_equal(team.work.committed, {0: 5, 1: 2})

    # Whatever the owner commits as it wakes up, the group stays past the record.
    owner.release()
    team.settle()
    assert team.work.committed() == {0: 5, 1: 2}
    assert team.read().count(BAD) == 1


@clients("java", among=[*JAVA, *LIBRDKAFKA, "sarama", *KAFKA_PYTHON])
def test_an_owner_that_is_blocked_is_evicted_on_request(new_team):
    skip_past_a_blocked_owner(new_team(2), "--evict")


@pytest.mark.full
@pytest.mark.parametrize("client", ["sarama", "java", "java consumer"])  # sarama alone never leaves by itself.
def test_an_owner_that_is_blocked_has_its_rebalance_timeout(new_team):
    team = new_team(2, {"max.poll.interval.ms": 6000})
    team.shorten_sessions(5000)
    skip_past_a_blocked_owner(team)
