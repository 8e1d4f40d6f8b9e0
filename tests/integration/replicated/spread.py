"""Groups that are known to be on different instances."""

from harness.sides import Side
from harness.waiting import until


def group_on_each(lab, deployment, topic):
    """For each instance, a fresh group that it serves, which has committed offset 1 of partition 0."""
    found = {}

    def add():
        group = Side(lab, lab.name("group"), topic)
        group.commit({0: 1})
        if found.setdefault(deployment.owner(group.id), group) is not group:
            assert group.group().delete()["Results"][0]["ErrorCode"] == 0
        return len(found) == len(deployment.running)

    until(add, "a group on each instance")
    return [found[instance] for instance in deployment.running]
