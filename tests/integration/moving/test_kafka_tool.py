"""Every operation of kafka-consumer-groups prints for a local group what it prints for one of the cluster's."""

import re
from contextlib import closing

import pytest

from harness.groups_tool import GroupsTool
from harness.partitions import append
from harness.sides import Sides

# The tool's arguments, and where partition 0 then is. It has ten records, all from November 2023.
RESETS = [
    ("--to-offset 6", 6),
    ("--shift-by -2", 4),
    ("--to-current", 4),
    ("--to-latest", 10),
    ("--to-earliest", 0),
    ("--to-offset 99", 10),
    ("--to-datetime 2020-01-01T00:00:00.000", 0),
    ("--by-duration PT1M", 10),
]


@pytest.mark.parametrize("flags", [{"exclude_groups": "theirs-*"}], ids=["two owners"])
@pytest.mark.cluster("single", *(pytest.param(kind, marks=pytest.mark.full) for kind in ("three", "kafka3.9")))
def test_every_operation(workload, lab, direct, dogear, admin, tmp_path):
    work = workload(1)
    append(lab, work.topic, 10)
    topic, plan = work.topic.name, tmp_path / "plan.csv"
    groups = [Sides(lab, direct, lab.name(prefix), work.topic) for prefix in ("ourown", "theirs")]

    def printed(arguments):
        """What both groups' runs print, as words, without what may differ."""
        outputs = [tool.run("--group", group.id, *arguments.split()).replace(group.id, "G") for group in groups]
        plain = [re.sub(r"ada-[-0-9a-f]+|127.0.0.1:\d+ +\(\d\)", "X", output).split() for output in outputs]
        assert plain[0] == plain[1], "\n".join(outputs)
        return " ".join(plain[0])

    def offsets():
        return [group.proxied.offsets() for group in groups]

    def listed(*arguments):
        return [tool.run("--list", *arguments).count(group.id) for group in groups]

    with closing(GroupsTool(dogear.bootstrap)) as tool:
        members = [work.java("ada", group=group.id, limit=3) for group in groups]
        for group in groups:
            group.proxied.wait_for({0: 3})
        assert [admin.owner(group.id) for group in groups] == ["local", "upstream"]
        assert listed() == listed("--state", "stable") == listed("--type", "classic") == [1, 1]
        assert listed("--state", "empty") == [0, 0]
        assert f"G {topic} 0 3 10 7 X /127.0.0.1 ada" in printed("--describe --offsets")
        assert "G X /127.0.0.1 ada 1" in printed("--describe --members")
        assert f"{topic}:0" in printed("--describe --members --verbose")
        assert "G X range Stable 1" in printed("--describe --state")
        assert "inactive" in printed(f"--reset-offsets --topic {topic} --to-earliest --execute")
        assert "GroupNotEmpty" in printed("--delete")
        assert "subscribed" in printed(f"--delete-offsets --topic {topic}")

        for member in members:
            member.close()
        assert "Empty 0" in printed("--describe --state")
        assert f"G {topic} 0 0" in printed("--reset-offsets --all-topics --to-earliest --dry-run")
        assert offsets() == [{0: 3}] * 2
        plan.write_text(printed("--reset-offsets --all-topics --to-current --export --dry-run"))
        for how, offset in RESETS:
            assert f"G {topic} 0 {offset}" in printed(f"--reset-offsets --topic {topic}:0 {how} --execute")
            assert offsets() == [{0: offset}] * 2
        printed(f"--reset-offsets --from-file {plan} --execute")
        assert offsets() == [{0: 3}] * 2

        assert "Successful" in printed(f"--delete-offsets --topic {topic}")
        assert offsets() == [{}] * 2
        printed(f"--reset-offsets --topic {topic} --to-latest --execute")
        assert "was successful" in printed("--delete")
        assert (listed(), offsets()) == ([0, 0], [{}, {}])
