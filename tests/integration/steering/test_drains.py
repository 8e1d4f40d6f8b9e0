"""A drained member stays in its group, and is assigned nothing."""

import re

from team import clients


@clients("java", "confluent consumer")
def test_a_drained_member_has_nothing_even_after_its_restart(new_team, admin):
    team = new_team(6)
    team.shorten_sessions(4000)  # Cooperative librdkafka does not leave if it closes without partitions.
    _, bob, _ = team.form("ada", "bob", "cyd")
    team.do("groups", "drain", "--client-id", "b*")
    team.wait_for_shares({"ada": 3, "bob": 0, "cyd": 3})
    team.flow()
    assert (len(team.rebalances()), team.members_that_are("drained")) == (1, ["bob"]), team.rebalances()
    assert re.search(r"^Drained +--client-id b\*$", admin.do("groups", "describe", team.group), re.MULTILINE)

    team.count_afresh()
    team.stop(bob)
    team.wait_for_shares({"ada": 3, "cyd": 3})
    bob = team.start("bob")
    team.wait_for_shares({"ada": 3, "bob": 0, "cyd": 3})
    team.flow()
    assert (bob.records, team.members_that_are("drained")) == ([], ["bob"])

    team.do("groups", "undrain", "--client-id", "b*")
    team.settle()
    team.flow()
    assert (team.describe()["drains"], team.members_that_are("drained")) == ([], [])


@clients("confluent cooperative")
def test_a_drain_switches_from_blue_to_green(new_team):
    def shares(blue, green):
        return {"blue-1": blue, "blue-2": blue, "green-1": green, "green-2": green}

    team = new_team(4)
    team.form("blue-1", "blue-2")
    team.do("groups", "drain", "--client-id", "green-*")
    greens = [team.start("green-1"), team.start("green-2")]
    team.wait_for_shares(shares(2, 0))
    team.flow()
    assert [one.records for one in greens] == [[], []]

    team.do("groups", "undrain", "--client-id", "green-*")
    team.do("groups", "drain", "--client-id", "blue-*")
    team.wait_for_shares(shares(0, 2))
    team.flow()


@clients("confluent", among=["confluent", "java consumer"])
def test_draining_everyone_takes_force(new_team, admin, dogear):
    team = new_team(2)
    team.form("ada", "bob")
    ids = {one["ClientId"]: one["MemberId"] for one in team.work.describe_any()["Members"]}
    team.do("groups", "drain", "--member", ids["ada"])
    team.wait_for_shares({"ada": 0, "bob": 2})
    for rule in (["--member", ids["bob"]], ["--client-id", "*"], ["--host", "127.0.0.*"]):
        assert "--force" in admin.refused("groups", "drain", team.group, *rule)

    team.do("groups", "drain", "--host", "127.0.0.*", "--force")
    team.wait_for_shares({"ada": 0, "bob": 0})
    dogear.crash_and_restart()
    assert team.members_that_are("drained") == ["ada", "bob"]
    team.do("groups", "undrain", "--host", "127.0.0.*")
    team.wait_for_shares({"ada": 0, "bob": 2})
    team.flow()
