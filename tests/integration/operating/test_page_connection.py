"""The web page while dogear restarts, is behind a failing proxy, or wants a token."""

import http.client
import json
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler

import pytest
from test_page import COMMITTED, open_group, preview

from harness.browser import ENTER
from harness.loopback import LoopbackServer
from harness.waiting import until_equal

TOKEN = "a-token-of-some-length"
BAD_GATEWAY = (502, b"<h1>Bad Gateway</h1>")


class Gateway(LoopbackServer):
    """A reverse proxy. `answers` has, by the start of a path, a status and a body to give in place of dogear's."""

    def __init__(self, behind):
        super().__init__(Forwarder)
        self.behind, self.answers = behind, {}


class Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with closing(http.client.HTTPConnection(*self.server.behind)) as dogear, suppress(ConnectionError):
            dogear.request(self.command, self.path, sent or None, dict(self.headers))
            real = dogear.getresponse()
            given = (answer for start, answer in self.server.answers.items() if self.path.startswith(start))
            status, body = next(given, (real.status, real.read()))
            self.send_response(status)
            self.send_header("Content-Type", real.headers["Content-Type"])
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def gateway(dogear):
    with Gateway(dogear.http) as gateway:
        yield gateway


def test_the_header_is_live_only_while_dogear_answers(browser, gateway, behind):
    browser.visit(gateway.address, group=behind.id)
    browser.wait_for("#connection", "Live")
    browser.click("#reset")
    preview(browser)

    gateway.answers = {"/": BAD_GATEWAY}
    browser.click("#execute")
    browser.wait_for("#change-error", "The change may have been made all the same")
    behind.proxied.expect({0: 0, 1: 0, 2: 0})
    browser.wait_for("#connection", "Offline")
    browser.wait_for("#server-notices", "a proxy says HTTP 502 Bad Gateway. This page may be out of date.")
    assert not browser.texts("#group-notices .bad")

    gateway.answers = {"/v1/status": (503, b'{"error": "an instance is missing"}')}
    browser.reload()
    browser.wait_for("#connection", "Failing")
    browser.wait_for("#server-notices", "An instance is missing")


def test_groups_that_are_still_loading_are_not_said_to_be_absent(browser, gateway, behind):
    """The real state lasts for moments."""
    loading = {"groups": [], "error": "groups are still loading, after a start or a failover"}
    gateway.answers = {"/v1/lag": (200, json.dumps(loading).encode()), "/v1/groups/-/lag": (404, b'{"error": "none"}')}
    browser.visit(gateway.address)
    browser.wait_for("#list-notices", "Groups are still loading")
    assert browser.texts("#groups") == ["Loading…"]
    assert "0" not in browser.texts("#list-figures strong")
    browser.visit(gateway.address, group=behind.id)
    browser.wait_for("#panel", "The lag is not known yet")


def test_the_page_outlasts_a_restart_and_a_preview_does_not(browser, dogear, behind):
    open_group(browser, dogear, behind.id)
    browser.wait_for("#group-figures", "9 records")
    browser.click("#reset")
    preview(browser)
    dogear.stop()
    browser.wait_for("#connection", "Offline")
    assert browser.column("#panel", "Lag") == ["6", "3", "0"]

    dogear.start()
    browser.click("#execute")
    browser.wait_for("#change-error", "or dogear has restarted. Here is a new preview")
    behind.proxied.expect(COMMITTED)
    browser.click("#execute")
    browser.wait_for("#group-figures", "30 records")
    browser.wait_for("#connection", "Live")
    until_equal(lambda: browser.texts("#server-notices .notice"), [])


@pytest.fixture
def token_file(dogear, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    dogear.stop()
    dogear.flags["http_token_file"] = tmp_path / "token"
    dogear.start()
    return tmp_path / "token"


def test_the_token_is_asked_for_until_it_is_right_and_kept_for_the_tab(browser, dogear, behind, token_file):
    browser.visit(dogear.http, group=behind.id)
    browser.fill("#token", "wrong" + ENTER)
    browser.wait_for("#token-error", "refused")
    browser.fill("#token", TOKEN + ENTER)
    browser.wait_for("#panel td")
    browser.reload()
    browser.wait_for("#panel td")
    assert not browser.texts("#sign-in")
    assert TOKEN not in browser.run("return JSON.stringify(localStorage) + document.cookie + location")


@pytest.mark.full
def test_a_token_that_has_changed_is_asked_for_again(browser, dogear, behind, token_file):
    browser.visit(dogear.http, group=behind.id)
    browser.fill("#token", TOKEN + ENTER)
    browser.wait_for("#panel td")
    token_file.write_text(TOKEN + "-2")
    dogear.crash_and_restart()
    browser.wait_for("#token-error", "refused")
    browser.fill("#token", TOKEN + "-2" + ENTER)
    browser.click("#reset")
    preview(browser)
    browser.click("#execute")
    behind.proxied.wait_for({0: 0, 1: 0, 2: 0})
