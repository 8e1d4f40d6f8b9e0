"""The built product, started through its documented command line."""

import http.client
import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Self
from urllib.request import Request, urlopen

from . import system
from .system import HOST
from .waiting import until
from .wire import Address, Connection

CHECKOUT = Path(__file__).resolve().parents[2]
_HIGHEST_BROKER_ID = 8


def binary() -> Path:
    """$DOGEAR, or this checkout's release build."""
    path = Path(os.environ.get("DOGEAR", CHECKOUT / "build/release/dogear")).resolve()
    if not path.is_file():
        raise FileNotFoundError(f"there is no {path}: run scripts/build, or set DOGEAR")
    return path


def run(*arguments: object) -> subprocess.CompletedProcess[str]:
    """Runs a command line that ends by itself, in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run([binary(), *map(str, arguments)], cwd=folder, capture_output=True, text=True, timeout=30)


class Dogear:
    """One instance of `dogear serve`, on free ports and with a data folder that outlives restarts.

    Until it starts, and between runs, `flags` and `config` (the text of a TOML file) may be changed.
    """

    def __init__(self, upstream: str, *, config: str | None = None, **flags: object) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="dogear-"))
        self.data = self.home / "data"
        self.http = Address(HOST, system.free_ports())
        self._listen = Address(HOST, system.free_ports(_HIGHEST_BROKER_ID + 2))
        self.config = config
        self.credentials: dict[str, str] = {}  # Headers for its HTTP port.
        self.program: Path | None = None  # In place of this checkout's.
        self.wrapper: list[str] = []  # A command that execs its arguments.
        self.inherited: list[int] = []  # Descriptors.
        self.flags = {"upstream": upstream, "listen": self._listen, "http": self.http, "data_dir": self.data} | flags
        self._process: subprocess.Popen[str] | None = None

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def address(self, node: int | None = None) -> Address:
        """The bootstrap address, or the default one of that broker."""
        return self._listen if node is None else Address(HOST, self._listen.port + 1 + node)

    @property
    def bootstrap(self) -> str:
        return str(self._listen)

    def connect(self, node: int | None = None) -> Connection:
        return Connection(self.address(node))

    @property
    def pid(self) -> int:
        assert self._process, "dogear is not running"
        return self._process.pid

    @property
    def log(self) -> str:
        """What every run so far has written to stderr."""
        if process := self._process:
            until(lambda: not system.is_busy(process.pid, "logger"), "the queued lines to be written")
        path = self.home / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def arguments(self) -> list[str]:
        words = []
        for name, value in self.flags.items():
            words += ["--" + name.replace("_", "-"), *([] if value is True else [str(value)])]
        if self.config is not None:
            (self.home / "dogear.toml").write_text(self.config)
            words += ["--config", str(self.home / "dogear.toml")]
        return ["serve", *words]

    def launch(self) -> None:
        """Starts the process, and waits for nothing."""
        assert not self._process, "dogear is already running"
        with open(self.home / "log", "a") as log:
            command = *self.wrapper, self.program or binary(), *self.arguments()
            self._process = system.spawn(*command, stderr=log, cwd=self.home, pass_fds=self.inherited)

    def start(self) -> Self:
        self.launch()
        self.wait_until_ready()
        return self

    def wait_until_ready(self) -> None:
        until(lambda: self.status("/readyz") == 200, "dogear's /readyz")

    def stop(self) -> int:
        """Sends SIGTERM, and gives the exit status."""
        assert self._process, "dogear is not running"
        self._process.terminate()
        status, self._process = self._process.wait(30), None
        return status

    def kill(self) -> None:
        if self._process:
            system.kill(self._process)
            self._process = None

    def crash_and_restart(self) -> None:
        self.check_alive()
        self.kill()
        self.start()

    def restart_in_place(self) -> None:
        runs = self.log.count("serving on")
        os.kill(self.pid, signal.SIGUSR2)

        def serves_again() -> bool:
            self.check_alive()
            return self.log.count("serving on") > runs

        until(serves_again, "the restart")

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.home, ignore_errors=True)

    def check_alive(self) -> None:
        """Fails if the process has ended without being told to."""
        if self._process and (status := self._process.poll()) is not None:
            raise AssertionError(f"dogear exited with {status}:\n{self.log[-2000:]}")

    def metric(self, name: str) -> float:
        """One without labels."""
        with urlopen(Request(f"http://{self.http}/metrics", headers=self.credentials), timeout=60) as response:
            return float(re.findall(rf"^{name} (.*)", response.read().decode(), re.MULTILINE)[0])

    def readiness(self) -> str:
        """What /readyz says, whatever its status."""
        with closing(http.client.HTTPConnection(*self.http, timeout=10)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().read().decode()

    def status(self, path: str) -> int:
        """The HTTP status of a GET."""
        self.check_alive()
        with closing(http.client.HTTPConnection(*self.http, timeout=10)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status
