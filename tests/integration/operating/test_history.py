"""History, undo, restore and retention."""

import getpass
import json
import secrets
import time

import pytest

from harness.dogear import run
from harness.groups import committing
from harness.partitions import append
from harness.waiting import until, until_equal

START = {0: 4, 1: 7, 2: 10}  # Of `behind`.
ZERO = dict.fromkeys(START, 0)


def moment():
    """A time that is after all that has happened, and before all that will."""
    time.sleep(0.002)
    now = time.time_ns() // 1_000_000
    time.sleep(0.002)
    return now


def kinds(api, group):
    return [one["kind"] for one in api.events(group.id)]


@pytest.mark.parametrize(
    "flags",
    [{}, {"storage": "replicated", "storage_topic": f"log-{secrets.token_hex(4)}"}],
    ids=["local", "replicated"],
)
def test_a_reset_is_undone_after_a_kill(dogear, admin, api, behind):
    behind.proxied.commit({1: 7}, metadata="a note", epoch=0)
    before = behind.proxied.rows()
    admin.do("retention", "set", behind.id, "forever")
    assert "offsets undo" in admin.do("offsets", "reset", behind.id, "--all-topics", "--to-earliest", "--execute")
    history = api.get(behind.id, "history")
    dogear.crash_and_restart()

    assert api.get(behind.id, "history") == history
    [reset] = api.events(behind.id)
    assert (reset["kind"], getpass.getuser() in reset["by"], "127.0.0.1" in reset["by"]) == ("reset", True, True)
    assert [(one["before"], one["offset"]) for one in reset["offsets"]] == [(4, 0), (7, 0), (10, 0)]
    assert "reverses the reset" in admin.do("offsets", "undo", behind.id)
    behind.proxied.expect(ZERO)
    admin.do("offsets", "undo", behind.id, "--execute")
    assert behind.proxied.rows() == before
    behind.direct.wait_for(START)
    assert f"undo of {reset['number']}" in admin.do("groups", "history", behind.id)
    assert "no reset or delete" in admin.refused("offsets", "undo", behind.id, "--execute")
    until_equal(lambda: [api.lag(behind.id)[key] for key in ("lag", "expires_ms")], [9, None])


def test_what_kafkas_tool_did_is_undone_step_by_step_after_a_kill(dogear, admin, api, tool, behind):
    def kafkas(*arguments):
        tool.run("--group", behind.id, *arguments)
        return behind.proxied.offsets()

    behind.proxied.join("ada").leave()
    states = [
        START,
        kafkas("--reset-offsets", "--all-topics", "--to-latest", "--execute"),  # The first since it had members.
        kafkas("--reset-offsets", "--all-topics", "--shift-by", "-1", "--execute"),
        kafkas("--delete-offsets", "--topic", f"{behind.topic.name}:1"),
    ]
    assert states[1:] == [{0: 10, 1: 10, 2: 10}, {0: 9, 1: 9, 2: 9}, {0: 9, 2: 9}]
    behind.direct.wait_for(states[-1])
    assert kafkas("--delete") == {}
    behind.direct.wait_for({})
    dogear.crash_and_restart()

    assert kinds(api, behind) == ["reset", "reset", "delete", "delete"]
    assert all("client adminclient" in one["by"] for one in api.events(behind.id))
    for state in reversed(states):
        admin.do("offsets", "undo", behind.id, "--execute")
        behind.proxied.expect(state)
    behind.direct.wait_for(START)


def test_a_members_rewind_is_recorded_and_undo_passes_over_it(api, behind):
    api.post(behind.id, "reset", to="offset", value=8, topics=[{"topic": behind.topic.name, "partitions": [0]}])
    assert kinds(api, behind) == []
    api.post(behind.id, "reset", to="latest", all_topics=True, execute=True)
    ada = behind.proxied.join("ada")
    ada.commit(committing(behind.topic, {0: 2, 1: 10}))
    rewind = api.events(behind.id)[-1]
    assert (rewind["kind"], rewind["offsets"]) == (
        "rewind",
        [{"topic": behind.topic.name, "partition": 0, "before": 10, "offset": 2}],
    )
    assert api.post(behind.id, "undo", live=True, execute=True)["undoes"]["kind"] == "reset"
    behind.proxied.expect(START)


def test_restore_goes_back_to_each_moment_across_a_restart(lab, dogear, admin, api, group):
    append(lab, group.topic, 50, range(3))
    too_early, states = moment(), {}
    for offsets in ({0: 5, 1: 5}, {0: 20}, {1: 2}, {0: 30, 1: 30, 2: 30}):
        group.proxied.commit(offsets)
        states[moment()] = group.proxied.offsets()
        time.sleep(0.25)  # A state that lasts for less may go unsampled.
    assert dogear.stop() == 0
    dogear.start()

    assert "history begins" in admin.refused("offsets", "restore", group.id, "--at", str(too_early))
    assert "still to come" in admin.refused("offsets", "restore", group.id, "--at", "2999-01-01")
    assert "sample" in admin.do("groups", "history", group.id, "--samples")
    for time_ms, state in states.items():
        before = group.proxied.offsets()
        plan = api.post(group.id, "restore", at_ms=time_ms)
        assert {one["partition"]: one["new"] for one in plan["changes"]} == ZERO | state
        group.proxied.expect(before)
        admin.do("offsets", "restore", group.id, "--at", str(time_ms), "--execute")
        group.proxied.expect(ZERO | state)
    admin.do("offsets", "undo", group.id, "--execute")
    group.proxied.expect({0: 20, 1: 2, 2: 0})


def test_retention_rules_expire_some_groups_and_restore_brings_one_back(dogear, admin, api, new_group):
    brief, kept, usual = new_group("batch"), new_group("batch"), new_group("other")
    admin.do("retention", "set", kept.id, "forever")
    for group in (kept, usual, brief):
        group.proxied.commit({0: 3})
    committed = moment()
    admin.do("retention", "set", "batch-*", "2s")
    dogear.crash_and_restart()
    assert api.ask("GET", "/v1/retention")["rules"] == [
        {"pattern": kept.id, "retention_ms": None},
        {"pattern": "batch-*", "retention_ms": 2000},
    ]
    assert admin.do("retention", "list").split()[2:] == [kept.id, "forever", "batch-*", "2s", "(default)", "7d"]

    until_equal(lambda: kinds(api, brief), ["expiry"])
    assert [group.proxied.offsets() for group in (brief, kept, usual)] == [{}, {0: 3}, {0: 3}]
    assert api.lag(kept.id)["expires_ms"] is None
    assert api.lag(usual.id)["expires_ms"] == api.lag(usual.id)["partitions"][0]["commit_time_ms"] + 7 * 86_400_000

    admin.do("retention", "remove", "batch-*")
    assert "no rule" in admin.refused("retention", "remove", "batch-*")
    admin.do("offsets", "restore", brief.id, "--at", str(committed), "--execute")
    brief.proxied.expect({0: 3})


def test_the_log_dump_shows_the_operators_records(dogear, api, behind):
    behind.proxied.join("ada")
    api.ask("POST", "/v1/retention", {"pattern": "*", "retention_ms": None})
    api.post(behind.id, "pause")
    api.post(behind.id, "reset", to="earliest", all_topics=True, live=True, execute=True)
    until(lambda: api.get(behind.id, "timeline")["rebalances"], "a rebalance")
    api.ask("POST", "/v1/offsets/import?execute=true", f"{behind.id},{behind.topic.name},0,1".encode())
    dogear.kill()

    lines = [json.loads(line) for line in run("log", "dump", "--json", "--data-dir", dogear.data).stdout.splitlines()]
    last = {line["record"]: line for line in lines}
    assert (last["history"]["kind"], last["history"]["offsets"]) == ("import", [[behind.topic.name, 0, 1]])
    assert (last["control"]["paused"], last["control"]["fenced"]) == (True, 1)
    assert last["retention"]["rules"] == [{"pattern": "*", "retention_ms": -1}]
    assert (last["rebalance"]["group"], last["open_import"]["tombstone"]) == (behind.id, True)
