"""Under the calm policy, members are replaced and no running member notices."""

import pytest
from team import EVERY, RARE_COMMITS, clients

from harness.waiting import until_equal


def successors(team, members):
    return [team.start(f"{member.options.name}-next") for member in members]


def new_first(team, *members):
    newcomers = successors(team, members)
    team.wait_for_seats(waiting=newcomers)
    team.flow()
    for member in members:
        team.stop(member)
    return newcomers


def old_first(team, *members):
    for member in members:
        team.stop(member)
    team.wait_for_seats(empty=len(members))
    team.append(1)
    return successors(team, members)


def replace(team, order, *members):
    shares = {member.partitions for member in members}
    newcomers = order(team, *members)
    until_equal(lambda: {member.partitions for member in newcomers}, shares)
    team.wait_for_seats()
    team.flow()
    assert (team.taken(), team.rebalances()) == ({}, [])
    return newcomers


@clients("java", "kcat cooperative", "confluent consumer")
def test_members_are_replaced_one_by_one(new_team):
    team = new_team(6, RARE_COMMITS)  # So that only a commit on leaving keeps records from repeating.
    ada, bob, cyd = team.form("ada", "bob", "cyd")
    team.calm("10m")
    [ada] = replace(team, new_first, ada)
    replace(team, old_first, bob)
    replace(team, new_first, cyd)
    replace(team, old_first, ada)


@clients("confluent")
@pytest.mark.parametrize("order", [new_first, old_first])
def test_several_and_then_all_are_replaced_at_once(new_team, order):
    team = new_team(6)
    ada, bob, _ = team.form("ada", "bob", "cyd")
    team.calm("10m")
    replace(team, order, ada, bob)
    replace(team, order, *team.running)


# kafka-go, sarama and kafkajs may give up their partitions by themselves when their connection breaks.
@clients("confluent", among=[one for one in EVERY if one not in ("kafka-go", "sarama", "kafkajs")])
def test_a_deploy_goes_on_across_crashes_of_dogear(new_team, dogear, client):
    team = new_team(6)
    ada, bob, _ = team.form("ada", "bob", "cyd")
    team.calm("10m")

    def crash_with_an_empty_seat(team, member):
        team.stop(member)
        team.wait_for_seats(empty=1)
        dogear.crash_and_restart()
        team.wait_for_seats(empty=1)
        return successors(team, [member])

    def crash_with_a_waiting_member(team, member):
        newcomers = successors(team, [member])
        team.wait_for_seats(waiting=newcomers)
        dogear.crash_and_restart()
        team.wait_for_seats(waiting=newcomers)
        team.flow()
        team.stop(member)
        return newcomers

    replace(team, crash_with_an_empty_seat, ada)
    replace(team, crash_with_a_waiting_member, bob)


@clients("confluent", among=["confluent", "confluent consumer"])
def test_the_timeline_has_seats_as_changes_and_the_policy_can_be_removed(new_team, admin, api):
    team = new_team(2)
    ada, bob = team.form("ada", "bob")
    team.calm("10m")
    assert team.group in admin.do("policy", "list")
    replace(team, old_first, ada)
    changes = api.get(team.group, "timeline")["changes"]
    assert [one["member"]["client_id"] for one in changes] == ["ada", "ada-next"]

    admin.do("policy", "remove", team.group)
    assert team.group not in admin.do("policy", "list")
    team.stop(bob)
    team.settle()
    assert len(team.rebalances()) == 1
