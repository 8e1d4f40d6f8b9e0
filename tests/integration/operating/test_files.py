"""Export and import. tests/unit/admin has the many ways in which a file may be saved."""

import csv
import json

import pytest

from harness import partitions
from harness.waiting import until
from harness.workload import span

START = {0: 4, 1: 7, 2: 10}  # Of `behind`.
FORMULA = """=HYPERLINK("x"),'<b>;\n"""


@pytest.fixture
def save(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "offsets").write_bytes(text.encode(encoding))
        return str(tmp_path / "offsets")

    return write


@pytest.mark.parametrize("form", ["--json", "--csv"])
def test_an_export_of_all_groups_brings_them_back(admin, api, behind, new_group, save, form):
    hostile = new_group(id=FORMULA + behind.id)
    hostile.proxied.commit({1: 2}, metadata='say "grüße"', epoch=0)
    before = hostile.proxied.rows()
    exported = admin.do("offsets", "export", form)
    if form == "--csv":
        assert next(csv.reader(exported.splitlines(keepends=True))) == ["'" + hostile.id, behind.topic.name, "1", "2"]
        assert exported == api.ask("GET", "/v1/offsets?format=csv")
        before[1] |= {"Metadata": "", "CommittedLeaderEpoch": -1}
    else:
        assert json.loads(exported) == api.ask("GET", "/v1/offsets")
    behind.proxied.commit({0: 9})
    admin.do("groups", "delete", hostile.id)

    assert "Nothing was changed" in admin.do("offsets", "import", save(exported))
    assert (behind.proxied.offsets()[0], hostile.proxied.offsets()) == (9, {})
    admin.do("offsets", "import", save(exported), "--execute")
    assert (behind.proxied.offsets(), hostile.proxied.rows()) == (START, before)


def test_csv_goes_both_ways_between_dogear_and_kafkas_tool(admin, api, tool, behind, new_group, save):
    first, second = new_group(), new_group()
    ours = admin.do("offsets", "export", behind.id, "--csv")
    tool.run("--group", first.id, "--reset-offsets", "--from-file", save(ours), "--execute")
    first.proxied.expect(START)
    theirs = tool.run("--group", first.id, "--reset-offsets", "--all-topics", "--to-current", "--export", "--dry-run")
    admin.do("offsets", "import", save(theirs), "--group", second.id, "--execute")
    assert [one["offset"] for one in api.get(second.id, "offsets")["offsets"]] == [4, 7, 10]


def test_a_spreadsheets_file_gives_the_same_offsets(admin, behind, save):
    name = behind.topic.name
    text = f"Offsets for Monday;;\r\n;;\r\nTopic;Partition;Offset\r\n{name};0;1\r\n\r\n{name};2;3\r\n"
    admin.do("offsets", "reset", behind.id, "--from-file", save(text, "utf-8-sig"), "--execute")
    behind.proxied.expect({0: 1, 1: 7, 2: 3})


def test_one_bad_row_or_running_group_stops_the_whole_import(admin, api, behind, new_group, save):
    name, fresh, running = behind.topic.name, new_group("a"), new_group("z")
    running.proxied.join("ada")
    good = f"{fresh.id},{name},0,1\n{behind.id},{name},0,1\n"
    for row, causes in [
        (f"z,{name},0,1.2E+1", ["line 3", "scientific"]),
        (f"z,{name},3,1", ["line 3", "does not exist"]),
        ("z,missing,0,1", ["line 3", "no such topic"]),
        (f"{behind.id},{name},0,2", ["line 3", "line 2"]),
        (f"{running.id},{name},0,1", [running.id, "--live"]),
    ]:
        complaint = admin.refused("offsets", "import", save(good + row), "--execute")
        assert all(cause in complaint for cause in causes), complaint
    assert (behind.proxied.offsets(), fresh.proxied.offsets(), api.events(behind.id)) == (START, {}, [])

    admin.do("offsets", "import", save(f"{good}{running.id},{name},0,1"), "--live", "--execute")
    assert [group.proxied.offsets()[0] for group in (fresh, behind, running)] == [1, 1, 1]


def all_offsets(api):
    return [one["offset"] for one in api.ask("GET", "/v1/offsets")["offsets"]]


def rows_for_new_groups(first, count):
    """They come after `first`, which has a row too."""
    ids = [first.id, *(f"{first.id}-{number}" for number in range(count))]
    return "".join(f"{group},{first.topic.name},0,1\n" for group in ids)


def test_a_large_import_adopts_idle_groups_of_the_cluster_and_refuses_running_ones(admin, behind, new_group, save):
    idle, running = new_group(), new_group()
    idle.direct.commit({0: 5, 1: 6})
    running.direct.join("ada")
    rows = rows_for_new_groups(behind, 20) + f"{idle.id},{idle.topic.name},0,1\n"
    with_running = save(rows + f"{running.id},{idle.topic.name},0,1")
    assert "runs on the cluster" in admin.refused("offsets", "import", with_running, "--live", "--execute")
    behind.proxied.expect(START)
    assert "22 offsets in 22 groups" in admin.do("offsets", "import", save(rows), "--execute")
    idle.proxied.expect({0: 1, 1: 6})


def test_an_import_that_fails_midway_is_taken_back(dogear, admin, api, behind, save):
    dogear.stop()
    dogear.config = "[limits]\ngroups = 3"
    dogear.start()
    admin.refused("offsets", "import", save(rows_for_new_groups(behind, 5)), "--execute")
    assert [one["kind"] for one in api.events(behind.id)] == ["import", "undo"]
    assert all_offsets(api) == [4, 7, 10]
    behind.direct.wait_for(START)


@pytest.mark.parametrize("flags", [{"mirror": "off"}], ids=["no mirror"])
def test_an_import_that_a_crash_cuts_short_is_taken_back_and_a_finished_one_stays(dogear, admin, api, behind, save):
    command = admin.begin("offsets", "import", save(rows_for_new_groups(behind, 400)), "--execute")
    until(lambda: api.events(behind.id), "the first group's change", 120)
    dogear.crash_and_restart()
    assert command.wait(30) == 1
    assert all_offsets(api) == [4, 7, 10]

    admin.do("offsets", "import", save(rows_for_new_groups(behind, 1)), "--execute")
    dogear.crash_and_restart()
    assert all_offsets(api) == [1, 7, 10, 1]


def test_the_tables_of_kafkas_tool_and_rpks_lines_are_read(admin, lab, direct, new_group, topic, tool, save):
    partitions.append(lab, topic, 10, range(3))
    groups = [new_group(id=lab.name(name)) for name in ("plain", "größe 1 2 and a name that is longer than its column")]
    for group in groups:
        group.proxied.commit({0: 4, 1: 7})
    named = [word for group in groups for word in ("--group", group.id)]
    for text, only in (
        (tool.run("--describe", *named), ()),
        (tool.run("--describe", "--verbose", *named), ()),
        (tool.run("--reset-offsets", "--all-topics", "--to-current", "--dry-run", *named), ()),
        (f"{topic.name} 0 4\n{topic.name} 1 7\n", ("--group", groups[0].id)),
    ):
        changed = groups[:1] if only else groups
        for group in changed:
            group.proxied.commit({0: 1, 1: 1})
        admin.do("offsets", "import", save(text), *only, "--execute")
        assert [group.proxied.offsets() for group in changed] == [{0: 4, 1: 7}] * len(changed), text


def test_a_leader_epoch_that_the_topic_cannot_have_is_dropped_so_that_java_reads_on(admin, workload, save):
    work = workload(1)
    work.append(6)
    row = {"group": work.group, "topic": work.topic.name, "partition": 0, "offset": 4, "leader_epoch": 7}
    assert "leader epoch 7 is dropped" in admin.do("offsets", "import", save(json.dumps([row])), "--execute")
    assert work.take("java", 2) == span(4, 6)
