"""`offsets reset` against Kafka's own tool, and what it refuses."""

import time
from datetime import UTC, datetime

import pytest

from harness.admin import group_path
from harness.partitions import append, delete_records
from harness.producers import Producer

START = {0: 4, 1: 7, 2: 10}  # Of `behind`.


@pytest.mark.parametrize("flags", [{"exclude_groups": "theirs-*"}], ids=["two owners"])
@pytest.mark.cluster("single", *(pytest.param(kind, marks=pytest.mark.full) for kind in ("three", "kafka3.9")))
def test_every_form_gives_the_offsets_that_kafkas_tool_gives(lab, admin, tool, new_group, topic, tmp_path):
    """Partitions 0 and 1 have five records from each of 3, 2 and 1 hours ago. Partition 0 starts at 2; 2 is empty."""
    now = int(time.time())
    for hours in (3, 2, 1):
        append(lab, topic, 5, [0, 1], time_ms=(now - hours * 3600) * 1000)
    delete_records(lab, topic, 2)
    second = datetime.fromtimestamp(now - 7200, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    (tmp_path / "plan.csv").write_text(f"{topic.name},0,1\n{topic.name},1,12\n{topic.name},2,40\n")
    ours, theirs, whole = new_group("ours"), new_group("theirs"), f"--topic {topic.name}"

    for arguments, expected in [
        (f"{whole}:0 --to-offset 8", [8]),
        ("--all-topics --to-latest", [15]),
        (f"{whole} --to-current", [15, 15, 0]),
        (f"{whole} --to-earliest", [2, 0, 0]),
        (f"{whole}:0,1 --shift-by 6", [8, 6, 0]),
        ("--all-topics --shift-by -7", [2, 0, 0]),
        ("--all-topics --shift-by 14", [15, 14, 0]),
        ("--all-topics --to-offset 1", [2, 1, 0]),
        ("--all-topics --to-offset 99", [15, 15, 0]),
        (f"--all-topics --to-datetime {second}.000", [5, 5, 0]),
        (f"--all-topics --to-datetime {second}.001", [10, 10, 0]),
        (f"--all-topics --to-datetime {second}.000+02:00", [2, 0, 0]),
        ("--all-topics --by-duration PT1H30M", [10, 10, 0]),
        ("--all-topics --by-duration PT1M", [15, 15, 0]),
        (f"--from-file {tmp_path / 'plan.csv'}", [2, 12, 0]),
    ]:
        before = ours.proxied.offsets()
        assert "--execute" in admin.do("offsets", "reset", ours.id, *arguments.split())
        assert ours.proxied.offsets() == before, arguments
        admin.do("offsets", "reset", ours.id, *arguments.split(), "--execute")
        printed = tool.run("--group", theirs.id, "--reset-offsets", *arguments.split(), "--execute")
        assert ours.proxied.offsets() == theirs.direct.offsets() == dict(enumerate(expected)), arguments + printed
    ours.direct.wait_for({0: 2, 1: 12, 2: 0})
    assert "Kafka's tool" in admin.refused("offsets", "reset", theirs.id, "--all-topics", "--to-latest", "--execute")


def test_a_transaction_that_has_just_ended_counts_in_a_shift_and_its_undo(lab, admin, behind):
    producer = Producer(lab)
    producer.stage(behind.proxied.group(), behind.topic, {0: 8})
    assert producer.end(commit=True) == 0
    producer.add(behind.proxied.group())  # The broker accepts it once the last transaction is complete.

    admin.do("offsets", "reset", behind.id, "--topic", f"{behind.topic.name}:0", "--shift-by", "-1", "--execute")
    assert behind.proxied.offsets() == START | {0: 7}
    admin.do("offsets", "undo", behind.id, "--execute")
    assert behind.proxied.offsets() == START | {0: 8}


def test_an_idle_group_of_the_cluster_is_adopted_only_by_executing(lab, api, admin, group):
    append(lab, group.topic, 10)
    group.direct.commit({0: 6})
    shift = {"to": "shift", "value": -2, "all_topics": True}
    [change] = api.post(group.id, "reset", **shift)["changes"]
    assert (change["current"], change["new"], admin.owner(group.id)) == (6, 4, "upstream")
    api.post(group.id, "reset", **shift, execute=True)
    assert admin.owner(group.id) == "local"
    group.direct.wait_for({0: 4})
    api.post(group.id, "undo", execute=True)
    group.proxied.expect({0: 6})


def test_a_refusal_names_its_cause_and_changes_nothing(lab, api, admin, behind):
    name, unread = behind.topic.name, lab.topic().name
    for arguments, cause in [
        (f"--topic {name} --topic missing --to-earliest", "no such topic"),
        (f"--topic {name}:0,3 --to-earliest", "partition 3"),
        (f"--topic {name} --topic {unread} --shift-by 1", "no offset to shift"),
        ("--all-topics --to-earliest --to-latest", "exactly one"),
        ("--to-earliest", "--all-topics"),
        ("--all-topics --to-datetime 01/02/2026", "01/02/2026"),
    ]:
        done = admin.attempt("offsets", "reset", behind.id, *arguments.split(), "--execute")
        assert (done.returncode in (1, 2), cause in done.stderr) == (True, True), done
    for body, cause in [
        (b"{", "not JSON"),
        ({"to": "earliest", "all_topics": True, "exectue": True}, "exectue"),
        ({"to": "offset", "value": 1.5, "all_topics": True, "execute": True}, "whole number"),
    ]:
        status, answer = api.call("POST", group_path(behind.id, "reset"), body)
        assert (status, cause in answer["error"]) == (400, True), answer
    assert "no offsets" in admin.refused("offsets", "reset", lab.name("new"), "--all-topics", "--to-latest")

    behind.proxied.join("ada")
    reset = ("offsets", "reset", behind.id, "--all-topics", "--to-earliest")
    assert "--live" in admin.do(*reset)
    assert "--live" in admin.refused(*reset, "--execute")
    behind.proxied.expect(START)
    assert (behind.proxied.members(), api.events(behind.id)) == (["ada"], [])
