"""`dogear groups`, `dogear status` and the JSON API behind them."""

import json
import unicodedata

import pytest

from harness.admin import group_path
from harness.groups import committing
from harness.new_protocols import HeartbeatingMember
from harness.waiting import until_equal
from harness.wire import codec

ODD_IDS = [
    "grüße-日本-😀",
    "a/b/../adopt",
    "two words?x=%41&y#z",
    '<b>"it\'s"\\</b>',
    "bell\a\x1b[2J\r\nnext\t\x9b",
    "*",
]


def table(text):
    return [line.split() for line in text.splitlines() if line]


def test_the_list_has_every_kind_of_group_once_with_its_owner(new_group, admin):
    groups = {name: new_group(name) for name in ("local", "released", "classic", "kip848", "connect", "share")}
    groups["local"].mirror({0: 1})
    groups["local"].proxied.join("ada")
    groups["released"].proxied.commit({0: 1})
    admin.do("groups", "release", groups["released"].id)
    groups["classic"].direct.join("bob")
    groups["connect"].direct.join("cyd", protocol_type="connect")
    HeartbeatingMember(groups["kip848"].direct).join()
    HeartbeatingMember(groups["share"].direct, "Share").join()

    names = {group.id: name for name, group in groups.items()}
    rows = [(names[row[0]], row[1:]) for row in table(admin.do("groups", "list")) if row[0] in names]
    assert dict(rows)["local"] == ["local", "classic", "Stable", "1"]
    assert dict(rows)["released"] == ["upstream", "classic", "Empty", "0", "released"]
    assert dict(rows)["classic"] == ["upstream", "classic", "Stable", "1"]
    assert dict(rows)["kip848"][:2] == ["upstream", "consumer"]
    assert sorted(name for name, _ in rows) == sorted(groups)
    printed = json.loads(admin.do("groups", "list", "--json"))
    assert [one["group"] for one in printed["groups"]] == sorted(admin.listed())


@pytest.mark.parametrize(("side", "owner"), [("proxied", "local"), ("direct", "upstream")])
def test_a_description_has_members_assignments_and_offsets(group, admin, side, owner):
    member, name = getattr(group, side).join("ada"), group.topic.name
    assigned = {"AssignedPartitions": [{"Topic": name, "Partitions": [0, 2]}]}
    assignment = b"\0\0" + codec("ConsumerProtocolAssignment", 0).encode(assigned)
    member.join()
    member.sync(Assignments=[{"MemberId": member.id, "Assignment": assignment}])
    member.commit(committing(group.topic, {2: 7}, "note", epoch=0))

    report = json.loads(admin.do("groups", "describe", group.id, "--json"))
    assert (report["offsets"][0].pop("commit_time_ms") is None) == (owner == "upstream")
    assert report["offsets"][0].pop("pending") is (None if owner == "upstream" else False)
    assert report == {
        "group": group.id,
        "owner": owner,
        "state": "Stable",
        "type": "classic",
        "pinned": False,
        "paused": False,
        "conflict": None,
        "mirror_error": None,
        "member_count": 1,
        "protocol_type": "consumer",
        "protocol": "range",
        "all_members_through_dogear": owner == "local",
        "members": [
            {
                "id": member.id,
                "client_id": "ada",
                "host": "/127.0.0.1",
                "through_dogear": owner == "local",
                "assignment": [{"topic": name, "partitions": [0, 2]}],
            }
        ],
        "offsets": [{"topic": name, "partition": 2, "offset": 7, "leader_epoch": 0, "metadata": "note"}],
    }
    rows = table(admin.do("groups", "describe", group.id))
    assert [member.id, "ada", "/127.0.0.1", "yes" if owner == "local" else "no", f"{name}[0,2]"] in rows
    assert ["Owner", owner] in rows and rows[-1][:3] == [name, "2", "7"]


@pytest.mark.parametrize("side", ["proxied", "direct"])
def test_delete_takes_only_a_group_without_members(group, admin, side):
    getattr(group, side).commit({0: 4})
    member = getattr(group, side).join("ada")
    assert "has members" in admin.refused("groups", "delete", group.id)
    member.leave()
    assert admin.do("groups", "delete", group.id) == f"{group.id}: deleted\n"
    group.proxied.expect({})
    assert "no such group" in admin.refused("groups", "describe", group.id)
    assert group.id not in admin.listed()


def test_mistakes_are_named(group, admin):
    for method, verb in (("GET", ""), ("DELETE", ""), ("POST", "adopt"), ("POST", "release")):
        status, body = admin.call(method, group_path(group.id, verb))
        assert (status, body) == (404, {"error": f'group "{group.id}": there is no such group'})
    assert admin.call("GET", "/v1/release-all")[0] == 405
    assert admin.call("GET", "/v2/groups")[0] == 404
    assert admin.call("GET", "/v1/groups/%zz")[0] == 400
    assert admin.call("POST", "/v1/release-all", Origin="http://localhost")[0] == 403
    assert [admin.attempt("groups", "release", *words).returncode for words in ([], ["--all", group.id])] == [2, 2]
    assert "no such group" in json.loads(admin.attempt("groups", "adopt", group.id, "--json").stdout)["error"]
    assert admin.status()["adoptions"] == "on"


def test_odd_ids_pass_through_the_mirror_the_api_and_the_tables(new_group, admin, dogear):
    groups = [new_group(prefix) for prefix in ODD_IDS]
    for group in groups:
        group.proxied.commit({0: 4}, group.id)
    for group in groups:
        until_equal(group.direct.rows, group.proxied.rows())
        assert admin.listed()[group.id]["owner"] == "local"
        assert json.loads(admin.do("groups", "describe", group.id, "--json"))["group"] == group.id

    shown = admin.do("groups", "list")
    assert len(shown.split("\n")) == len(admin.listed()) + 2 and groups[0].id in shown
    for verb in ("describe", "release", "describe", "adopt", "delete"):
        shown += "".join(admin.do("groups", verb, group.id) for group in groups)
    assert {one for one in shown + dogear.log if unicodedata.category(one) == "Cc"} == {"\n"}
    for group in groups:
        group.direct.wait_for({})


def test_the_empty_id_is_mirrored_released_adopted_and_deleted(new_group, admin):
    group = new_group(id="")
    group.mirror({0: 4})
    assert admin.listed()[""]["owner"] == admin.owner("") == "local"
    group.proxied.commit({0: 5})
    admin.do("groups", "release", "")
    assert (admin.owner(""), group.direct.offsets()) == ("upstream", {0: 5})
    admin.do("groups", "adopt", "")
    assert (admin.owner(""), group.proxied.offsets()) == ("local", {0: 5})
    admin.do("groups", "delete", "")
    group.proxied.expect({})
    group.direct.wait_for({})


def test_an_id_with_a_zero_byte_stays_upstream_and_is_not_taken_for_its_prefix(new_group, admin):
    prefix = new_group()
    group = new_group(id=prefix.id + "\0rest")
    prefix.direct.commit({0: 1})
    group.proxied.commit({0: 4})
    group.direct.expect({0: 4})
    assert admin.call("POST", group_path(group.id, "adopt"))[0] == 409
    assert admin.call("DELETE", group_path(group.id))[0] == 404
    prefix.direct.expect({0: 1})
