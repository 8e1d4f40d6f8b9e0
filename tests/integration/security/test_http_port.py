"""Who may use the HTTP port, and its fixed limits."""

import http.client
import os
import select
import socket
import struct
from contextlib import ExitStack, closing

import pytest

from harness.admin import Admin, group_path
from harness.certificates import Authority
from harness.dogear import run
from harness.waiting import until

pytestmark = pytest.mark.cluster("secured")

TOKEN = "a-token-of-some-length"


@pytest.fixture
def token_file(tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\n")
    return tmp_path / "token"


def test_a_port_beyond_loopback_needs_a_token_and_a_short_one_is_refused(behind, token_file):
    exposed = behind()
    exposed.flags["http"] = f"0.0.0.0:{exposed.http.port}"
    done = run(*exposed.arguments())
    assert done.returncode != 0 and "--http-token-file" in done.stderr
    token_file.write_text(TOKEN[:15])
    done = run(*behind(http_token_file=token_file).arguments())
    assert done.returncode != 0 and "at least 16" in done.stderr and TOKEN[:15] not in done.stderr


def test_a_token_guards_everything_but_the_health_checks(behind, token_file, monkeypatch):
    dogear = behind(http_token_file=token_file, log_level="debug").start()
    admin = Admin(dogear)
    for wrong in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", f"Bearer {TOKEN.upper()}", TOKEN):
        assert admin.call("GET", "/v1/groups", Authorization=wrong)[0] == 401
    assert admin.call("POST", "/v1/release-all")[0] == 401
    assert admin.call("GET", "/v1/status", Authorization=f"Bearer {TOKEN}", Host="dogear.invalid")[0] == 200
    assert (dogear.status("/healthz"), dogear.status("/readyz")) == (200, 200)
    assert "DOGEAR_HTTP_TOKEN" in admin.refused("status")
    admin.do("status", "--http-token-file", str(token_file))
    monkeypatch.setenv("DOGEAR_HTTP_TOKEN", TOKEN)
    admin.do("status")
    assert TOKEN not in dogear.log


def test_commands_use_https_and_verify_it(kafka, behind, token_file, tmp_path):
    chain, key = kafka.authority.issue("http")
    dogear = behind(http_certificate=chain, http_key=key, http_token_file=token_file)
    dogear.launch()

    def status(scheme, *flags):
        return run("status", "--http", f"{scheme}://{dogear.http}", "--http-token-file", token_file, *flags)

    until(lambda: status("https", "--http-ca", kafka.authority.file).returncode == 0, "an answer over HTTPS")
    untrusted = status("https", "--http-ca", Authority(tmp_path, "other").file)
    assert untrusted.returncode == 1 and "certificate is not trusted" in untrusted.stderr
    assert status("http").returncode == 1


def test_a_web_page_can_neither_change_nor_read_anything(dogear, connect, offset):
    admin, port = Admin(dogear), dogear.http.port
    offset.check(connect(dogear))
    for origin in ("http://page.invalid", "null"):
        assert admin.call("POST", "/v1/release-all", Origin=origin)[0] == 403
    for host in ("page.invalid", "localhost.page.invalid", "127.0.0.1.page.invalid"):
        assert admin.call("GET", "/v1/groups", Host=f"{host}:{port}")[0] == 403
    for host in ("localhost", "127.0.0.1", "[::1]"):
        assert admin.call("GET", "/v1/status", Host=f"{host}:{port}")[0] == 200
    assert admin.owner(offset.group) == "local"


def test_headers_are_limited(dogear):
    for size, expected in ((130_000, 200), (128 << 10, 431)):
        with closing(http.client.HTTPConnection(*dogear.http, timeout=30)) as connection:
            connection.request("GET", "/healthz", headers={"One": "x" * (size // 2), "Two": "x" * (size // 2)})
            assert connection.getresponse().status == expected


def test_silent_connections_do_not_lock_out_a_health_check(dogear):
    with ExitStack() as cleanup:
        for _ in range(300):
            cleanup.enter_context(socket.create_connection(dogear.http))
        assert dogear.status("/healthz") == 200


def count(dogear, what):
    return len(os.listdir(f"/proc/{dogear.pid}/{what}"))


def test_blocked_calls_leave_room_for_health_checks_and_end_with_their_callers(dogear):
    threads, descriptors = count(dogear, "task"), count(dogear, "fd")
    with ExitStack() as cleanup:
        refused = []
        for number in range(300):
            caller = cleanup.enter_context(closing(http.client.HTTPConnection(*dogear.http, timeout=30)))
            caller.request("POST", group_path("nobody", "wait"), b'{"members": 1, "timeout_ms": 3600000}')
            if number >= 128:
                refused.append(caller)
                if select.select([caller.sock], [], [], 1)[0]:
                    response = caller.getresponse()
                    assert response.status == 503 and b"which is the limit" in response.read()
                    refused.pop()
        assert len(refused) < 16
        for _ in range(300):
            cleanup.enter_context(socket.create_connection(dogear.http)).sendall(b"GET /hea")
        assert [dogear.status(path) for path in ("/healthz", "/readyz", "/metrics", "/v1/status")] == [200] * 4
        assert count(dogear, "task") > threads + 100
        assert count(dogear, "fd") < descriptors + 200
    until(lambda: count(dogear, "task") < threads + 5, "the waits to end")


def test_a_caller_that_has_finished_writing_gets_its_answer(dogear):
    with socket.create_connection(dogear.http, timeout=30) as caller:
        caller.sendall(b"GET /v1/groups HTTP/1.1\r\nHost: localhost\r\n\r\n")
        caller.shutdown(socket.SHUT_WR)
        assert caller.recv(100).startswith(b"HTTP/1.1 200")


def test_a_caller_may_reset_its_connection_before_it_is_told_to_continue(dogear):
    request = b"GET /v1/status HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n{}"
    for _ in range(300):
        with socket.create_connection(dogear.http) as caller:
            caller.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            caller.sendall(request)
    until(lambda: dogear.status("/v1/status") == 200, "an answer")
    assert dogear.stop() == 0


@pytest.mark.parametrize(
    "rest",
    [b"One: " + b"x" * 70_000 + b"\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n1;" + b"x" * 300_000],
    ids=["field", "chunk"],
)
def test_one_field_and_a_chunks_header_are_limited_too(dogear, rest):
    with socket.create_connection(dogear.http, timeout=20) as caller:
        caller.sendall(b"POST /healthz HTTP/1.1\r\n" + rest)
        assert caller.recv(100).startswith(b"HTTP/1.1 431")
