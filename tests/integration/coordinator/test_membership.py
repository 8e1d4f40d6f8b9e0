"""Real consumers share a topic in groups that dogear coordinates."""

from harness.waiting import until
from harness.workload import span
from matrix import each_client, each_rebalancing, every_cluster, one_and_three_brokers


@every_cluster
@each_client
@each_rebalancing
def test_members_split_the_partitions_and_a_surplus_member_idles_until_one_leaves(workload, client, rebalancing):
    work = workload(2)
    members = [work.consumer(client, name, rebalancing=rebalancing) for name in ("ada", "bob", "cyd")]
    work.settle(*members)
    idle, staying, leaving = sorted(members, key=lambda member: len(member.partitions))
    work.append(5)
    assert staying.wait_for_records(5) == span(0, 5, staying.partitions)
    assert leaving.wait_for_records(5) == span(0, 5, leaving.partitions)
    assert (idle.partitions, idle.records) == (set(), [])

    leaving.close()
    work.settle(idle, staying)
    work.append(5)
    assert idle.wait_for_records(5) == span(5, 10, idle.partitions)
    assert staying.wait_for_records(10)[5:] == span(5, 10, staying.partitions)


@one_and_three_brokers
@each_client
def test_two_groups_read_independently(workload, lab, client):
    work, other = workload(1), lab.name("other")
    work.append(10)
    assert work.take(client, 7) == span(0, 7)
    assert work.take(client, 2, group=other) == span(0, 2)
    assert work.take(client, 3) == span(7, 10)
    assert work.take(client, 3, group=other) == span(2, 5)


@one_and_three_brokers
def test_kcat_and_java_share_one_group(workload):
    work = workload(4)
    members = work.kcat("kcat"), work.java("java")
    work.settle(*members)
    work.append(3)
    for member in members:
        assert sorted(member.wait_for_records(6)) == span(0, 3, sorted(member.partitions))
    work.wait_for_commits(3)


@each_client
def test_a_cooperative_member_gives_up_only_the_partitions_that_move(workload, client):
    work = workload(4)
    ada = work.consumer(client, "ada", rebalancing="cooperative")
    work.settle(ada)
    bob = work.consumer(client, "bob", rebalancing="cooperative")
    work.settle(ada, bob)
    assert [numbers for change, numbers in ada.rebalances if change == "revoked" and numbers] == [bob.partitions]


@each_client
def test_a_static_member_restarts_without_a_rebalance(workload, client):
    work = workload(2)
    ada = work.consumer(client, "ada")
    work.settle(ada)
    bob = work.consumer(client, "bob", instance="host")
    work.settle(ada, bob)
    rebalances, share = list(ada.rebalances), bob.partitions

    bob.close()
    again = work.consumer(client, "bob", instance="host")
    until(lambda: again.partitions, "the restarted member's assignment")
    work.append(2)
    work.wait_for_commits(2)
    assert (again.partitions, ada.rebalances) == (share, rebalances)


def test_the_partitions_of_a_killed_member_move_when_its_session_ends(workload):
    work = workload(2)
    ada, bob = work.java("ada"), work.kcat("bob", settings={"session.timeout.ms": 3000})
    work.settle(ada, bob)
    work.append(2)
    work.wait_for_commits(2)

    bob.kill()
    work.settle(ada)
    work.append(2)
    assert sorted(ada.wait_for_records(6)[2:]) == span(2, 4, work.partitions)
