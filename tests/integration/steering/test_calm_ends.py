"""What is no replacement ends in one real rebalance, also under the calm policy."""

from team import EVERY, KAFKA_PYTHON, LIBRDKAFKA, clients

from harness.consumer import Trouble
from harness.groups import grow_topic
from harness.waiting import until, until_equal


@clients("confluent", "java consumer")
def test_a_scale_up_and_a_scale_down_cost_one_rebalance_each(new_team):
    team = new_team(6)
    ada, _ = team.form("ada", "bob")
    team.calm("1s")
    team.start("cyd")
    team.settle()
    team.flow()
    assert len(team.rebalances()) == 1, team.rebalances()

    team.count_afresh()
    team.stop(ada)
    team.settle()
    team.flow()
    assert len(team.rebalances()) == 1, team.rebalances()
    team.wait_for_seats()


# A kafkajs leader assigns only its own topics, and a kafka-python leader rejoins once it has seen the other.
@clients("confluent", among=[one for one in EVERY if one not in ("kafkajs", *KAFKA_PYTHON)])
def test_a_member_with_another_subscription_does_not_wait(new_team, lab):
    team = new_team(2)
    other = lab.topic(partitions=1)
    ada, bob = team.form("ada", "bob")
    team.calm("10m")
    team.stop(bob)
    team.wait_for_seats(empty=1)
    newcomer = team.start("bob-next", topic=other.name)
    until_equal(lambda: (ada.partitions, newcomer.partitions), ({0, 1}, {0}))
    team.wait_for_seats()
    team.flow()
    assert len(team.rebalances()) == 1, team.rebalances()


@clients()
def test_new_partitions_are_assigned_after_the_leader_was_replaced(new_team, lab):
    # Whoever leads next assigns from the metadata that it has.
    team = new_team(2, {"metadata.max.age.ms": 1000, "topic.metadata.refresh.interval.ms": 1000})
    members = team.form("ada", "bob")
    team.calm("10m")
    for member in members:
        team.stop(member)
        team.start(f"{member.options.name}-next")
        team.settle()
    assert team.rebalances() == []

    grow_topic(lab, team.work.topic, 4)
    team.work.partitions = range(4)
    team.settle()
    assert len(team.rebalances()) == 1, team.rebalances()


@clients("librdkafka", among=[*LIBRDKAFKA, "kafka-go"])
def test_a_crash_loop_loses_its_seat(new_team):
    team = new_team(2)
    team.shorten_sessions(1500)
    ada, bob = team.form("ada", "bob")
    team.calm("4s")
    [orphan] = bob.partitions
    bad = orphan, team.end
    team.stop(bob)
    team.append(1)
    loop = []

    def restart_while_there_is_a_seat():
        if not any(one.running for one in loop) and team.describe()["empty_seats"]:
            loop.append(team.start("bob", trouble=Trouble("crash", *bad)))
        return bad in ada.records

    until(restart_while_there_is_a_seat, "the other member to read on")
    assert [one.records for one in loop[:2]] == [[bad], [bad]]
