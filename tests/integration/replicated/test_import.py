"""`dogear log import` moves a local data folder into the replicated log."""

import pytest

from harness.admin import Admin, group_path
from harness.dogear import run
from harness.groups import Group
from harness.sides import Side


@pytest.fixture
def local(kafka, configure):
    return configure(kafka.bootstrap, mirror="off").start()


def import_folder(local, deployment):
    options = "--upstream", local.flags["upstream"], "--data-dir", local.data, "--storage-topic", deployment.topic
    return run("log", "import", *options)


def test_offsets_members_and_rules_move_in(plan, local, through, topic):
    before, deployment = through(local), plan(mirror="off")
    groups = [Side(before, before.name("batch"), topic) for _ in range(12)]
    for offset, group in enumerate(groups):
        group.commit({0: offset, 2: 100}, "note", epoch=3)
    member = groups[0].join("member")
    rows = [group.rows() for group in groups]
    Admin(local).do("retention", "set", "batch-*", "forever")

    running = import_folder(local, deployment)
    assert running.returncode == 1 and "locked by another process" in running.stderr
    assert local.stop() == 0
    done = import_folder(local, deployment)
    assert done.returncode == 0, done.stderr

    after = through(deployment.start())
    assert [Side(after, group.id, topic).rows() for group in groups] == rows
    member.group = Group(after, group_id=groups[0].id)
    assert member.heartbeat()["ErrorCode"] == 0
    assert "batch-*" in deployment.instances[1].admin.do("retention", "list")
    for group in groups[1:]:  # Every partition has the rule, though the folder had more of them.
        assert deployment.instances[0].admin.get(group_path(group.id, "lag"))["expires_ms"] is None

    # A second import would take the groups back in time.
    moved_on = Side(after, groups[1].id, topic)
    moved_on.commit({0: 50})
    again = import_folder(local, deployment)
    assert again.returncode == 1 and "stop every instance first" in again.stderr
    assert [instance.stop() for instance in deployment.instances] == [0, 0]
    again = import_folder(local, deployment)
    assert again.returncode == 1 and "already holds records" in again.stderr
    deployment.start()
    moved_on.expect({0: 50, 2: 100})
