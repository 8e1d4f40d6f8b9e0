"""Partitions move between running instances, and clients of the others notice nothing."""

from contextlib import closing

from harness.committers import Committer, Committers, groups_on_each
from harness.failures import failure
from harness.groups import Group, Member
from harness.waiting import until


def test_no_request_through_another_instance_fails_when_one_stops_and_returns(plan, through, topic):
    deployment = plan(3, partitions=3).start()
    leaving, *staying = deployment.instances
    lab = through(leaving)
    groups = groups_on_each(lab.name("group"), 3)
    each = [Committer(group, number, one.address()) for group in groups for number, one in enumerate(staying)]
    with closing(Committers(topic, each, pause=0.005)) as clients:
        clients.wait_for_progress()
        at_first = [one.failures for one in each]  # While the broker's coordinators were loading.
        with failure("SIGTERM", deployment, leaving):
            clients.wait_for_progress()
        clients.wait_for_progress()
    assert [one.failures for one in each] == at_first
    assert [one.metric("dogear_log_partitions_lost_total") for one in staying] == [0, 0]
    until(lambda: sum(one.metric("dogear_log_standby_partitions") for one in deployment.instances) == 3, "standbys")


def test_a_join_that_waits_for_other_members_follows_its_group_to_the_next_owner(plan, through, topic):
    deployment = plan(partitions=1, config="[coordinator]\ngroup.initial.rebalance.delay.ms = 4000\n")
    owner, other = (instance.start() for instance in deployment.instances)
    group = Group(through(other))
    member = Member(group, "waiting", topics=(topic,), version=3)
    member.send_join()
    until(lambda: group.describe()["Members"], "the join to arrive")
    assert owner.stop() == 0
    assert member.reply()["ErrorCode"] == 0
    assert [one["MemberId"] for one in group.describe()["Members"]] == [member.id]
