"""HAProxy, with the configuration that the project ships."""

import os
import re
import shutil
import socket
import tempfile
from pathlib import Path

from . import system
from .dogear import CHECKOUT
from .waiting import until
from .wire import Address

PORTS = 10  # Tests keep only so many of the ports that the configuration forwards.


def configuration(listen: Address, http_port: int, hosts: list[str]) -> str:
    """Only addresses differ from the shipped file. A server for which there is no host is left out."""
    text = (CHECKOUT / "deploy/haproxy.cfg").read_text()
    changes = {r"0\.0\.0\.0:9092-9192": f"{listen}-{listen.port + PORTS - 1}", "port 9080": f"port {http_port}"}
    for number in (1, 2, 3):
        address = rf"10\.0\.0\.{number}"
        changes |= {address: hosts[number - 1]} if number <= len(hosts) else {f".*{address}.*\n": ""}
    for old, new in changes.items():
        text, count = re.subn(old, new, text)
        assert count == 1, f"deploy/haproxy.cfg has {old} {count} times"
    assert re.findall(r"^ *server \S+ (\S+)", text, re.M) == hosts, text
    return text


class HaProxy:
    def __init__(self, listen: Address, http_port: int, hosts: list[str]) -> None:
        program = shutil.which("haproxy", path=os.environ["PATH"] + ":/usr/sbin")
        if not program:
            raise FileNotFoundError("there is no haproxy: run scripts/install-deps balancer")
        text = configuration(listen, http_port, hosts)
        self._listen = listen
        self._home = Path(tempfile.mkdtemp(prefix="dogear-haproxy-"))
        (self._home / "haproxy.cfg").write_text(text)
        with open(self._home / "log", "w") as log:
            self._process = system.spawn(program, "-db", "-f", self._home / "haproxy.cfg", stdout=log, stderr=log)

    @property
    def log(self) -> str:
        return (self._home / "log").read_text()

    def wait_until_listening(self) -> None:
        def listening() -> bool:
            assert self._process.poll() is None, f"HAProxy exited:\n{self.log}"
            with socket.create_connection(self._listen):
                return True

        until(listening, "HAProxy")

    def close(self) -> None:
        system.kill(self._process)
        shutil.rmtree(self._home, ignore_errors=True)
