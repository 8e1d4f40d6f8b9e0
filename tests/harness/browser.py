"""Headless Chromium, driven over WebDriver. Elements are named by CSS selectors."""

import contextlib
import http.client
import json
import os
import signal
import subprocess
import tempfile
from base64 import b64decode
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from . import system
from .system import HOST
from .waiting import until
from .wire import Address

TAB, ENTER, ESCAPE, RIGHT, DOWN = "\ue004", "\ue007", "\ue00c", "\ue014", "\ue015"

_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
_FLAGS = [
    "--headless",
    "--no-sandbox",  # It cannot start as root, or in most containers.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--window-size=1440,1000",
    "--remote-debugging-pipe",  # It then ends with its driver.
    # Nothing but the loopback address can be reached, by name, by number or through a proxy.
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
]


class Browser:
    def __init__(self) -> None:
        self._home = tempfile.TemporaryDirectory(prefix="chromium-", ignore_cleanup_errors=True)
        self._port, self._session = system.free_ports(), ""
        folders = dict.fromkeys(("HOME", "TMPDIR"), self._home.name)
        self._driver = system.spawn(
            "chromedriver", f"--port={self._port}", stdout=subprocess.DEVNULL, env=os.environ | folders
        )
        try:
            until(lambda: self._call("GET", "/status")["ready"], "chromedriver")
            wanted = {"goog:chromeOptions": {"args": _FLAGS}, "goog:loggingPrefs": {"browser": "SEVERE"}}
            started = self._call("POST", "/session", capabilities={"alwaysMatch": wanted})
        except BaseException:
            self.close()
            raise
        self._session = "/session/" + started["sessionId"]

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._driver.pid, signal.SIGKILL)
        self._driver.wait()
        self._home.cleanup()

    def open(self, url: str) -> None:
        self._call("POST", "/url", url=url)

    def visit(self, server: Address, **view: str) -> None:
        """Opens dogear's page. `view` is what follows the # in its address."""
        self.open(f"http://{server}/#{urlencode(view)}")

    def reload(self) -> None:
        self._call("POST", "/refresh")

    def run(self, script: str, *arguments: object) -> Any:
        """Runs the body of a function in the page."""
        return self._call("POST", "/execute/sync", script=script, args=arguments)

    def texts(self, selector: str) -> list[str]:
        """The text of each visible element that matches."""
        script = "return [...document.querySelectorAll(arguments[0])].filter(one => one.checkVisibility())"
        return list(self.run(script + ".map(one => one.textContent.trim())", selector))

    def column(self, within: str, title: str) -> list[str]:
        """The cells under that heading of a table."""
        number = self.texts(f"{within} th").index(title) + 1
        return self.texts(f"{within} td:nth-child({number})")

    def focus(self) -> str:
        """The id, label or text of the element that has the focus."""
        return str(self.run("const one = document.activeElement; return one.id || one.ariaLabel || one.textContent"))

    def tab_to(self, wanted: str) -> None:
        def step() -> bool:
            self.press(TAB)
            return self.focus() == wanted

        until(step, f"Tab to reach {wanted}")

    def wait_for(self, selector: str, text: str = "") -> None:
        """Waits for a visible element that has this text in it."""
        try:
            until(lambda: any(text in one for one in self.texts(selector)), selector)
        except TimeoutError:
            raise AssertionError(f"no {selector} has {text!r}:\n{self.run('return document.body.innerText')}") from None

    def click(self, selector: str) -> None:
        """Waits until the element is visible and enabled."""
        self._call("POST", self._find(selector + ":not([aria-disabled=true])") + "/click")

    @contextlib.contextmanager
    def double_click(self, selector: str) -> Iterator[None]:
        """The block runs between the two clicks, and the second hits whatever is in that place by then."""
        self.wait_for(selector + ":not([aria-disabled=true])")
        script = """const element = document.querySelector(arguments[0]);
            element.scrollIntoView({block: "nearest"});
            const {x, y, width, height} = element.getBoundingClientRect();
            return {x: x + width / 2, y: y + height / 2};"""
        place = self.run(script, selector)

        def click(number: int) -> None:
            for kind in ("mousePressed", "mouseReleased"):
                self._devtools("Input.dispatchMouseEvent", type=kind, button="left", clickCount=number, **place)

        click(1)
        yield
        click(2)

    def fill(self, selector: str, text: str) -> None:
        """Replaces an input's text by typing. A file input takes a path."""
        element = self._find(selector)
        self._call("POST", element + "/clear")
        self._call("POST", element + "/value", text=text)

    def choose(self, selector: str, value: str) -> None:
        """Picks an option of a <select>, with the events that a user's choice causes."""
        self.wait_for(selector)
        script = """const select = document.querySelector(arguments[0]);
            select.value = arguments[1];
            for (const type of ["input", "change"]) select.dispatchEvent(new Event(type, {bubbles: true}));"""
        self.run(script, selector, value)

    def press(self, *keys: str) -> None:
        """Types wherever the focus is."""
        strokes = [{"type": kind, "value": key} for key in "".join(keys) for kind in ("keyDown", "keyUp")]
        self._call("POST", "/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    @contextlib.contextmanager
    def sized(self, width: int, height: int) -> Iterator[None]:
        """Sets the viewport, which may be narrower than a window can be."""
        self._devtools(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False
        )
        try:
            yield
        finally:
            self._devtools("Emulation.clearDeviceMetricsOverride")

    def errors(self) -> list[str]:
        """Uncaught exceptions and breaches of the content security policy, since the last call."""
        return [one["message"] for one in self._call("POST", "/se/log", type="browser") if one["source"] != "network"]

    def screenshot(self) -> bytes:
        """As a PNG."""
        return b64decode(self._call("GET", "/screenshot"))

    def _find(self, selector: str) -> str:
        self.wait_for(selector)
        return f"/element/{self._call('POST', '/element', using='css selector', value=selector)[_ELEMENT]}"

    def _devtools(self, command: str, **parameters: object) -> None:
        self._call("POST", "/goog/cdp/execute", cmd=command, params=parameters)

    def _call(self, method: str, path: str, **fields: object) -> Any:
        with contextlib.closing(http.client.HTTPConnection(HOST, self._port, timeout=120)) as connection:
            connection.request(method, self._session + path, json.dumps(fields) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value["message"]
        return value
