"""A plan is executed as it was shown, or not at all."""

import re
import shlex

import pytest

from harness.admin import group_path
from harness.groups import committing, delete_topic, error_codes
from harness.partitions import append, delete_records


def refusal(api, group, plan, **more):
    status, answer = api.call("POST", group_path(group.id, "apply"), {"plan_id": plan["plan_id"]} | more)
    assert status in (404, 409), answer
    return answer["error"]


def test_the_printed_command_writes_the_printed_offsets_once(behind, admin, lab):
    shown = admin.do("offsets", "reset", behind.id, "--all-topics", "--to-latest")
    [command] = re.findall(r"dogear (offsets apply .*) --http", shown)
    append(lab, behind.topic, 5, range(3))
    assert "Changed 2 offsets" in admin.do(*shlex.split(command))
    behind.proxied.expect({0: 10, 1: 10, 2: 10})
    assert "applied once" in admin.refused(*shlex.split(command))


def test_a_plan_is_refused_if_the_group_or_its_log_has_changed(behind, api, lab, new_group):
    def plan():
        return api.post(behind.id, "reset", to="earliest", all_topics=True)

    for change, cause in (
        (lambda: behind.proxied.commit({0: 5}), "has moved from 4 to 5"),
        (lambda: api.post(behind.id, "reset", to="shift", value=1, all_topics=True, execute=True), "edited"),
        (lambda: delete_records(lab, behind.topic, 2), "offset 0 is no longer in the log"),
        (lambda: behind.proxied.join("ada"), "running members"),
    ):
        shown = plan()
        change()
        before = behind.proxied.offsets()
        assert cause in refusal(api, behind, shown, live=True)
        behind.proxied.expect(before)
    assert "no plan" in refusal(api, new_group(), plan())
    shown = plan()
    delete_topic(lab, behind.topic)
    assert "deleted" in refusal(api, behind, shown, live=True)


def test_running_members_may_move_on_until_they_pass_the_plan(behind, api):
    member = behind.proxied.join("ada")
    first = [{"topic": behind.topic.name, "partitions": [0]}]
    forwards, back = (api.post(behind.id, "reset", to="shift", value=by, topics=first) for by in (2, -2))
    assert error_codes(member.commit(committing(behind.topic, {0: 7}))) == [0]
    assert "from 4 to 7, and the plan would put it at 6" in refusal(api, behind, forwards, live=True)
    assert "--live" in refusal(api, behind, back)
    api.post(behind.id, "apply", plan_id=back["plan_id"], live=True)
    behind.proxied.expect({0: 2, 1: 7, 2: 10})


def test_an_undo_is_of_the_edit_that_was_shown_and_a_needless_edit_uses_up_none(behind, api, admin):
    behind.proxied.commit({0: 4}, "kept")
    api.post(behind.id, "reset", to="offset", value=4, all_topics=True, execute=True)
    shown = api.post(behind.id, "undo")
    assert "nothing to undo" in admin.do("offsets", "reset", behind.id, "--all-topics", "--to-current", "--execute")
    assert behind.proxied.rows()[0]["Metadata"] == "kept"
    api.post(behind.id, "apply", plan_id=shown["plan_id"])
    behind.proxied.expect({0: 4, 1: 7, 2: 10})
    assert [one["kind"] for one in api.events(behind.id)] == ["reset", "unchanged", "undo"]


def test_a_plan_warns_of_a_new_group_a_future_time_and_an_offset_outside_the_log(behind, admin, api):
    reset = "offsets", "reset", behind.id[:-1], "--topic", behind.topic.name, "--to-earliest"
    assert f"would create it; did you mean {behind.id}?" in admin.do(*reset)
    assert "created it" in admin.do(*reset, "--execute")
    assert "create" not in admin.do(*reset)
    for form, warning in (
        ({"to": "datetime", "value": 2**42}, "still to come"),
        ({"to": "offset", "value": 99}, "outside"),
    ):
        [given] = api.post(behind.id, "reset", all_topics=True, **form)["warnings"]
        assert warning in given


@pytest.mark.parametrize("client_id", [None, "ops"])
def test_every_reset_by_kafkas_tool_can_be_undone(behind, admin, dogear, tool, tmp_path, client_id):
    (settings := tmp_path / "tool.properties").write_text(f"client.id={client_id}" if client_id else "")
    for partition in (0, 1):
        chosen = "--group", behind.id, "--topic", f"{behind.topic.name}:{partition}", "--command-config", settings
        tool.run("--reset-offsets", *chosen, "--to-latest", "--execute")
    assert dogear.log.count("reset of 1 offsets by") == 2
    for expected in ({0: 10, 1: 7, 2: 10}, {0: 4, 1: 7, 2: 10}):
        admin.do("offsets", "undo", behind.id, "--execute")
        behind.proxied.expect(expected)


def test_resets_on_one_connection_are_told_from_a_consumer_that_looks_now_and_then(behind, api):
    client = behind.proxied.group()
    for offset, looks in ((30, True), (31, True), (32, False), (33, True)):
        if looks:
            client.describe()
        assert error_codes(client.commit(committing(behind.topic, {0: offset}))) == [0]
    assert [one["offsets"][0]["offset"] for one in api.events(behind.id)] == [30, 31]


def test_a_refused_plan_leaves_a_group_to_the_cluster(group, admin, lab):
    append(lab, group.topic, 10)
    group.direct.commit({0: 1})
    plan = admin.do("offsets", "reset", group.id, "--all-topics", "--to-offset", "5")
    group.direct.commit({0: 2})
    refusal = admin.attempt("offsets", "apply", group.id, "--plan", re.search(r"--plan (\w+)", plan)[1])
    assert ("moved from 1 to 2" in refusal.stderr, admin.describe(group.id)["owner"]) == (True, "upstream")


def test_offsets_are_deleted_on_both_sides_unless_members_read_them(behind, admin, lab):
    other = lab.topic()
    assert error_codes(behind.proxied.group().commit(committing(other, {0: 0}))) == [0]
    delete = "offsets", "delete", behind.id, "--topic", f"{behind.topic.name}:0,1"
    assert "Nothing was changed" in admin.do(*delete)
    behind.direct.wait_for({0: 4, 1: 7, 2: 10})
    admin.do(*delete, "--execute")
    behind.proxied.expect({2: 10})
    behind.direct.wait_for({2: 10})
    assert "no such offsets" in admin.refused(*delete)
    admin.do("offsets", "undo", behind.id, "--execute")
    behind.proxied.expect({0: 4, 1: 7, 2: 10})

    member = behind.proxied.join("ada")
    assert "its members read topic" in admin.refused(*delete, "--execute")
    admin.do("offsets", "delete", behind.id, "--topic", other.name, "--execute")
    assert (list(member.group.offsets()), member.heartbeat()["ErrorCode"]) == ([behind.topic.name], 0)
