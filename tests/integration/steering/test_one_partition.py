"""A pause or a reset of one partition concerns only its owner."""

import time
from datetime import UTC, datetime

import pytest
from team import FRANZ_GO, RARE_COMMITS, clients

from harness.consumer import Trouble
from harness.waiting import until, until_equal
from harness.workload import span

LIVE = "--live", "--execute"


def only_the_owner(team, number):
    """What is to be taken when that partition is: all of an eager owner's, and otherwise it alone."""
    owner = team.owner(number)
    return {owner.options.name: {number} if team.variant else owner.partitions}


def pause(team, number):
    owner = team.owner(number)
    rest = owner.partitions - {number}
    team.do("groups", "pause", *team.partition(number))
    until_equal(lambda: (owner.partitions, team.members_that_are("releasing")), (rest, []))


@clients("kcat", "java cooperative", "confluent consumer")
def test_a_paused_partition_waits_while_the_others_are_read(new_team):
    team = new_team(4, RARE_COMMITS)
    team.form("ada", "bob")
    taken = only_the_owner(team, 1)
    pause(team, 1)
    assert team.describe()["paused_partitions"] == [{"topic": team.work.topic.name, "partitions": [1]}]
    team.append(3)
    team.expect(team.written(without=span(2, 5, [1])))

    team.do("groups", "resume", *team.partition(1))
    team.settle()
    team.flow()
    assert (team.taken(), team.rebalances(), team.describe()["paused_partitions"]) == (taken, [], [])
    owner, changes = team.owner(1).options.name, team.timeline()["changes"]
    orders = [one["cause"] for one in changes if not one["member"]]
    assert ["paused" in one for one in orders] == [True, False], orders
    moves = [
        (one["member"]["client_id"], move["partition"], bool(move["to"])) for one in changes for move in one["moved"]
    ]
    assert moves == [(owner, 1, False), (owner, 1, True)]


@clients("java", "confluent cooperative", "java consumer")
def test_a_reset_replays_its_partition_alone(new_team):
    team = new_team(4, RARE_COMMITS)  # So that any other partition would replay too, if its owner were fenced.
    team.form("ada", "bob")
    team.flow()
    taken = only_the_owner(team, 1)
    team.do("offsets", "reset", *team.partition(1), "--to-offset", "1", *LIVE)
    team.expect(team.written() + span(1, 4, [1]))
    team.settle()
    team.append(1)
    team.expect(team.written() + span(1, 4, [1]))
    assert (team.taken(), team.rebalances()) == (taken, [])


@clients("confluent")
def test_undo_and_restore_concern_only_the_partition_that_changes(new_team):
    team = new_team(4)
    team.form("ada", "bob")
    taken = only_the_owner(team, 1)
    pause(team, 1)
    team.append(4)
    until_equal(team.work.committed, {0: 6, 1: 2, 2: 6, 3: 6})
    team.do("offsets", "reset", *team.partition(1), "--to-offset", "5", *LIVE)
    moment = datetime.fromtimestamp(time.time(), UTC).isoformat(timespec="milliseconds")
    team.do("groups", "resume", *team.partition(1))
    team.expect(team.written(without=span(2, 5, [1])))
    team.work.wait_for_commits(6)

    team.do("offsets", "undo", *LIVE)
    team.expect([*team.written(), (1, 5)])
    team.work.wait_for_commits(6)

    team.do("offsets", "restore", "--at", moment, *LIVE)
    team.expect([*team.written(), (1, 5), (1, 5)])
    team.work.wait_for_commits(6)
    assert (team.taken(), team.rebalances()) == (taken, [])


def in_mid_record(team):
    """The only member, in the handler of record 2 of 5."""
    [member] = team.form("ada", trouble=Trouble("block", 0, 2))
    team.append(3)
    team.expect(span(0, 3))
    return member


@clients(among=["kafka-go", *FRANZ_GO, "aiokafka"])
def test_a_reset_holds_against_a_commit_from_before_the_rejoin(new_team):
    team = new_team(1)
    member = in_mid_record(team)
    team.do("offsets", "reset", *team.partition(0), "--to-latest", *LIVE)
    until(lambda: team.taken() and member.partitions, "the client to rejoin in the background")
    member.release()
    until(lambda: (0, 3) in member.commits, "the late commit")
    assert team.work.committed() == {0: 5}
    team.append(1)
    team.expect([*span(0, 3), (0, 5)])
    team.work.wait_for_commits(6)


@clients(among=["kafka-go", *FRANZ_GO])
def test_a_reset_backwards_holds_during_a_pause(new_team):
    team = new_team(1)
    member = in_mid_record(team)
    pause(team, 0)
    team.do("offsets", "reset", *team.partition(0), "--to-earliest", *LIVE)
    member.release()
    until(lambda: (0, 3) in member.commits, "the late commit")
    assert team.work.committed() == {0: 0}
    team.do("groups", "resume", *team.partition(0))
    team.expect(span(0, 3) + span(0, 5))


@pytest.mark.full
@pytest.mark.parametrize("client", ["faust"])
def test_what_would_edit_fausts_assignment_is_refused(new_team, admin):
    team = new_team(2)
    [worker] = team.form("ada")
    for verb, *words in (["pause"], ["pause", *team.partition(0)], ["drain", "--client-id", "ada", "--force"]):
        assert "assign" in admin.refused("groups", verb, team.group, *words)
    team.flow()
    assert (worker.running, team.taken(), team.rebalances()) == (True, {}, [])
