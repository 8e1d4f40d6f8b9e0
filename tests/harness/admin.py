"""What an operator does to a running dogear, through its command line or its JSON API."""

import http.client
import json
import subprocess
from contextlib import closing
from typing import Any
from urllib.parse import quote

from . import system
from .dogear import Dogear, binary, run
from .waiting import until

Json = dict[str, Any]


def group_path(group: str | bytes, verb: str = "") -> str:
    return "/v1/groups/" + quote(group, safe="") + (verb and "/" + verb)


class Admin:
    def __init__(self, dogear: Dogear) -> None:
        self._dogear = dogear

    def attempt(self, *words: str) -> subprocess.CompletedProcess[str]:
        return run(*words, "--http", self._dogear.http)

    def do(self, *words: str) -> str:
        """The output of a command that must succeed."""
        done = self.attempt(*words)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def refused(self, *words: str) -> str:
        """The complaint of a command that must fail."""
        done = self.attempt(*words)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def begin(self, *words: str, stderr: int | None = None) -> subprocess.Popen[str]:
        """Starts a command that waits for something the test has yet to do."""
        return system.spawn(binary(), *words, "--http", self._dogear.http, stdout=subprocess.DEVNULL, stderr=stderr)

    def call(self, method: str, path: str, **headers: str) -> tuple[int, Json]:
        with closing(http.client.HTTPConnection(*self._dogear.http, timeout=60)) as connection:
            connection.request(method, path, headers=self._dogear.credentials | headers)
            response = connection.getresponse()
            return response.status, json.load(response)

    def get(self, path: str) -> Json:
        status, body = self.call("GET", path)
        assert status == 200, body
        return body

    def status(self) -> Json:
        return self.get("/v1/status")

    def describe(self, group: str) -> Json:
        return self.get(group_path(group))

    def owner(self, group: str) -> str:
        return str(self.describe(group)["owner"])

    def listed(self) -> dict[str, Json]:
        return {one["group"]: one for one in self.get("/v1/groups")["groups"]}

    def wait_for_conflict(self, group: str) -> str:
        return str(until(lambda: self.describe(group)["conflict"], f"a conflict in {group}"))
