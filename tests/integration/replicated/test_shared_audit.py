"""Every instance has the whole audit, also of one that has gone."""

from harness.admin import Admin
from harness.sides import Side


def test_it_is_the_same_through_each_instance(deployment, lab, topic):
    sides = [Side(lab, lab.name(f"group-{number}"), topic) for number in range(4)]
    for number, side in enumerate(sides):
        side.commit({0: 5})
        side.commit({0: 0})
        Admin(deployment.running[number % 2]).do("groups", "delete", side.id)
    expected = [(action, side.id) for side in sides for action in ("reset", "delete")]

    def audit(instance):
        return sorted((one["action"], one["group"]) for one in Admin(instance).get("/v1/audit")["entries"])

    assert [audit(one) for one in deployment.running] == [sorted(expected)] * 2
    deployment.running[0].stop()
    deployment.settle()
    assert audit(deployment.running[0]) == sorted(expected)
