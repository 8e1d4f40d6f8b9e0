"""Named tokens, their roles and groups, single sign-on, and the audit."""

import http.client
import json
import os
import re
import signal
import socket
from contextlib import closing

import pytest
from test_page import open_group

from harness import partitions
from harness.admin import group_path
from harness.browser import ENTER
from harness.waiting import until, until_equal

ROLES = ("read", "operate", "admin")
OPERATORS = "reset undo restore skip delete-offsets apply import"
OPERATORS += " pause resume pause-partitions resume-partitions drain undrain"
TOKENS = {name: f'role = "{name}"' for name in ROLES} | {"team": 'role = "admin"\ngroups = ["team-*"]'}


def secret(name):
    return f"the-secret-of-{name}-token"


def write_tokens(dogear, tokens):
    for name in (*tokens, "main"):
        (dogear.home / name).write_text(secret(name) + "\n")
    dogear.config = "".join(
        f'[tokens.{name}]\nfile = "{dogear.home / name}"\n{rest}\n' for name, rest in tokens.items()
    )
    (dogear.home / "dogear.toml").write_text(dogear.config)


@pytest.fixture
def dogear(unstarted):
    write_tokens(unstarted, TOKENS)
    unstarted.flags |= {
        "http_token_file": unstarted.home / "main",
        "record_topics": "open-*",
        "sso_proxies": "127.0.0.8/31",
    }
    return unstarted.start()


@pytest.fixture
def call(dogear):
    def call(token, method, path, body=None, source="127.0.0.1", headers=()):
        with closing(http.client.HTTPConnection(*dogear.http, timeout=60, source_address=(source, 0))) as connection:
            own = {"Authorization": f"Bearer {secret(token)}"} if token else {}
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, own | dict(headers))
            response = connection.getresponse()
            is_json = response.headers.get_content_type() == "application/json"
            return response.status, json.load(response) if is_json else response.read().decode()

    return call


@pytest.fixture
def do(admin, dogear):
    return lambda token, *words: admin.do(*words, "--http-token-file", str(dogear.home / token))


def test_every_route_with_every_role(call):
    paths = call(None, "GET", "/openapi.json")[1]["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path] if method != "parameters"]
    guarded = [(method, path) for method, path in routes if paths[path][method.lower()].get("security") != []]
    assert len(guarded) > 50
    lists = ["me", "status", "activity", "policies", "retention", "groups", "lag", "offsets", "audit"]
    for method, path in guarded:
        verb = path.rpartition("/")[2]
        least = "read" if method == "GET" or verb == "wait" else "operate" if verb in OPERATORS.split() else "admin"
        least = "admin" if "snapshots/" in path else least

        def status(token, group="other"):
            return call(token, method, path.replace("{group}", group))[0]  # noqa: B023

        assert (status(None), status("unknown")) == (401, 401), path
        allowed = [role for role in (*ROLES, "main") if status(role) not in (401, 403)]
        assert allowed == [*ROLES[ROLES.index(least) :], "main"], (method, path)
        assert (status("team") != 403) == (method == "GET" and path.removeprefix("/v1/") in lists), (method, path)
        assert "{group}" not in path or status("team", "team-a") != 403, (method, path)


def test_a_token_for_some_groups_sees_and_changes_no_other(call, do, new_group, topic):
    own, other = new_group("team"), new_group("other")
    for group in (own, other):
        do("admin", "offsets", "reset", group.id, "--topic", topic.name, "--to-earliest", "--execute")
    until(lambda: other.id in str(call("read", "GET", "/v1/lag")), "the lag")
    for path in ("groups", "lag", "offsets", "offsets?format=csv", "audit", f"audit?group={other.id}"):
        answer = str(call("team", "GET", "/v1/" + path))
        assert (own.id in answer or "group=" in path, other.id in answer) == (True, False), path
    for path in (f"/v1/groups/-?group={other.id}", group_path(own.id + "\0"), f"{group_path(other.id)}?group={own.id}"):
        assert call("team", "GET", path)[0] == 403, path
    rows = "".join(f"{one.id},{topic.name},0,0\n" for one in (own, other))
    assert call("team", "POST", "/v1/offsets/import?execute=true", rows)[0] == 403
    status, answer = call("team", "POST", f"/v1/offsets/import?execute=true&group={own.id}", rows)
    assert (status, [one["group"] for one in answer["plans"]]) == (200, [own.id])
    assert call("team", "GET", "/v1/audit")[1]["entries"][-1]["detail"] == f"{topic.name}:0 from 0 to 0"


def test_records_are_for_admins_and_for_open_topics(call, lab, behind, do):
    opened = lab.topic("open")
    partitions.append(lab, opened, 1)
    do("operate", "offsets", "reset", behind.id, "--topic", opened.name, "--to-earliest", "--execute")

    def skip(token, topic, **more):
        return call(token, "POST", group_path(behind.id, "skip"), {"topic": topic.name, "partition": 0} | more)

    cases = ("admin", behind.topic), ("operate", opened), ("operate", behind.topic)
    assert [skip(*one)[1]["records"][0]["value"] is not None for one in cases] == [True, True, False]
    assert skip("operate", behind.topic, dead_letter_topic=opened.name)[0] == 403
    assert skip("operate", opened, dead_letter_topic=behind.topic.name)[0] == 403
    assert "needs the role admin" in do(
        "operate", "offsets", "skip", behind.id, "--topic", f"{behind.topic.name}:0", "--execute"
    )
    behind.proxied.expect({0: 5, 1: 7, 2: 10})


def test_a_signal_reloads_the_tokens_unless_they_are_wrong(call, dogear):
    write_tokens(dogear, {"read": 'role = "admin"', "new": 'role = "read"'})
    os.kill(dogear.pid, signal.SIGHUP)
    expected = {"read": "admin", "new": "read", "operate": None, "main": "admin"}

    def roles():
        return {name: call(name, "GET", "/v1/me")[1].get("role") for name in expected}

    until_equal(roles, expected)
    write_tokens(dogear, {"new": 'role = "root"'})
    os.kill(dogear.pid, signal.SIGHUP)
    until(lambda: "keeping the tokens" in dogear.log, "the complaint")
    assert (roles(), "the-secret" in dogear.log) == (expected, False)


def test_only_the_proxy_can_name_a_user(call):
    def me(source, role):
        return call(None, "GET", "/v1/me", source=source, headers={"X-Forwarded-User": "eve", "X-Dogear-Role": role})

    assert me("127.0.0.9", "staff, read,operate") == (
        200,
        {"user": "eve", "via": "sso", "role": "operate", "groups": ["*"]},
    )
    assert me("127.0.0.9", "Wiki admin,staff")[0] == 403
    assert [me("127.0.0.1", "admin")[0], me("127.0.0.10", "admin")[0]] == [401, 401]


@pytest.mark.parametrize("flags", [{"proxy_protocol": True}])
def test_a_proxy_header_is_taken_and_vouches_for_nobody(dogear, flags):
    def status(start, path, more=""):
        with socket.create_connection(dogear.http) as connection:
            for piece in (start[:1], start[1:], f"GET {path} HTTP/1.1\r\nHost: x\r\n{more}\r\n".encode()):
                connection.sendall(piece)
            return int(connection.recv(4096).split()[1])

    line = b"PROXY TCP4 127.0.0.8 127.0.0.1 1 2\r\n"
    assert [status(start, "/readyz") for start in (b"", line, b"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0")] == [200] * 3
    assert status(line, "/v1/me", "X-Forwarded-User: eve\r\nX-Dogear-Role: admin\r\n") == 401


def test_the_audit_has_each_change_and_outlasts_a_crash_and_its_group(call, do, dogear, behind):
    group, partition = behind.id, f"{behind.topic.name}:0"
    behind.proxied.join("ada").leave()
    do("operate", "offsets", "reset", group, "--topic", partition, "--to-earliest")
    do("operate", "offsets", "reset", group, "--topic", partition, "--to-earliest", "--execute")
    do("operate", "offsets", "skip", group, "--topic", partition, "--execute")
    do("operate", "offsets", "undo", group, "--execute")
    for words in (
        ["pause"],
        ["resume"],
        ["drain", "--client-id", "x", "--force"],
        ["undrain"],
        ["release"],
        ["adopt"],
        ["delete"],
    ):
        do("admin", "groups", words[0], group, *words[1:])
    do("main", "policy", "set", "a-*", "--calm", "5s")
    assert call("read", "POST", group_path(group, "pause"))[0] == 403
    dogear.crash_and_restart()

    entries = json.loads(do("read", "audit", "--json"))["entries"]
    assert [(one["action"], one["user"], one["group"]) for one in entries] == [
        *((action, "operate", group) for action in ("reset", "skip", "undo")),
        *((action, "admin", group) for action in ["pause", "resume", "drain", "undrain", "release", "adopt", "delete"]),
        ("set-policy", "(main)", None),
    ]
    assert (entries[0]["via"], entries[0]["detail"]) == ("token", f"{partition} from 4 to 0")
    assert re.search(f'audit: action=reset group="{group}" user="operate" via="token" claimed=', dogear.log)
    shown = do("read", "audit", "--user", "operate", "--since", "1h", "--limit", "1")
    assert re.search(rf"undo +{group} +token operate +{entries[0]['claimed']} ", shown) and "2 older" in shown


def test_the_page_hides_what_a_role_cannot_do_and_shows_the_audit(browser, dogear, behind, do):
    behind.proxied.join("ada")
    do("operate", "groups", "pause", behind.id)
    browser.visit(dogear.http)
    browser.fill("#token", secret("read") + ENTER)
    browser.wait_for("#user", "read, read")
    open_group(browser, dogear, behind.id)
    buttons = "[...document.querySelectorAll('#group .actions button, #group button.small')]"
    visible = f"return {buttons}.filter(one => one.offsetParent).map(one => one.textContent)"
    assert browser.run(visible) == ["Export CSV"]
    browser.click("#show-audit")
    browser.wait_for("#audit-entries", "only claimed")
    assert (browser.column("#audit-entries", "Action"), browser.column("#audit-entries", "Group")) == (
        ["pause"],
        [behind.id],
    )
