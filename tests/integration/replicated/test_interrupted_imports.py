"""An import is all or nothing, whichever instance dies in the middle of it."""

import json

import pytest

from harness import partitions
from harness.admin import group_path
from harness.waiting import until_equal

GROUPS = 300


@pytest.mark.parametrize(
    ("victims", "what"),
    [
        ((0, 1), "import"),
        ((0, 1), "snapshot"),
        pytest.param((0,), "import", marks=pytest.mark.full),
        pytest.param((1,), "import", marks=pytest.mark.full),
    ],
    ids=str,
)
def test_what_a_crash_cuts_short_is_taken_back(plan, direct, tmp_path, victims, what):
    deployment = plan(enable_faults=True, mirror="off").start()
    admin, topic = deployment.instances[0].admin, direct.topic()
    partitions.append(direct, topic, 2)
    groups = sorted(f"{topic.name}-{number}" for number in range(GROUPS))

    def importing(offset):
        (tmp_path / "offsets").write_text("".join(f"{group},{topic.name},0,{offset}\n" for group in groups))
        return "offsets", "import", str(tmp_path / "offsets"), "--execute"

    def offsets(instance):
        done = instance.admin.attempt("offsets", "export")
        return done.returncode or [one["offset"] for one in json.loads(done.stdout)["offsets"]]

    if what == "snapshot":
        admin.do(*importing(2))
        admin.do("snapshots", "save", "two")
    admin.do(*importing(1))
    command = admin.begin(*(importing(2) if what == "import" else ("snapshots", "restore", "two")))
    while admin.get(group_path(groups[0]))["offsets"][0]["offset"] != 2:  # `until` would sleep through the import.
        assert command.poll() is None
    for index in victims:
        deployment.instances[index].kill()
    assert command.wait(60) == 1

    if not deployment.running:
        deployment.start()
        assert offsets(deployment.instances[0]) == [1] * GROUPS
    until_equal(lambda: offsets(deployment.running[0]), [1] * GROUPS)
