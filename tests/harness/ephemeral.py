"""`dogear serve --ephemeral`, which chooses its own ports."""

import json
import select
import subprocess
from typing import Self

from . import system
from .dogear import Dogear, binary
from .wire import Address


def _address(text: str) -> Address:
    host, _, port = text.rpartition(":")
    return Address(host, int(port))


class Ephemeral(Dogear):
    """Its addresses are known once it has started. Its working folder is `work`."""

    def __init__(self, upstream: str, *, config: str | None = None, **flags: object) -> None:
        super().__init__(upstream, config=config)
        self.flags = {"upstream": upstream, "ephemeral": True} | flags
        self.work = self.home / "work"
        self.work.mkdir()

    def start(self) -> Self:
        with open(self.home / "log", "a") as log:
            self._process = system.spawn(binary(), *self.arguments(), stdout=subprocess.PIPE, stderr=log, cwd=self.work)
        assert self._process.stdout
        self.output = self._process.stdout
        line = self.output.readline() if select.select([self.output], [], [], 30)[0] else ""
        assert line, f"dogear announced nothing:\n{self.log[-2000:]}"
        self.announced = json.loads(line)
        self._listen, self.http = _address(self.announced["bootstrap"]), _address(self.announced["http"])
        return self

    def address(self, node: int | None = None) -> Address:
        assert node is None, "only Metadata knows the brokers' ports"
        return self._listen
