"""Prometheus's promtool. Installing Debian's package would start a server, so the package is only unpacked, once."""

import fcntl
import shutil
import subprocess
import tempfile
from pathlib import Path

from .jars import CACHE


def _program() -> Path:
    if installed := shutil.which("promtool"):
        return Path(installed)
    CACHE.mkdir(parents=True, exist_ok=True)
    kept = CACHE / "promtool"
    with open(CACHE / "promtool.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                subprocess.run(["apt-get", "-qq", "download", "prometheus"], cwd=folder, check=True)
                subprocess.run(["dpkg-deb", "--extract", *Path(folder).glob("*.deb"), folder], check=True)
                Path(folder, "usr/bin/promtool").rename(kept)
    return kept


def accepts(*arguments: object, text: str = "") -> None:
    """Fails with promtool's complaints, if it has any."""
    done = subprocess.run([_program(), *map(str, arguments)], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
