"""Builds the programs in readers/ on first use, once for each state of their source, and gives their commands."""

import fcntl
import functools
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from .dogear import CHECKOUT

_SOURCES = Path(__file__).with_name("readers")


def _built(name: str, *steps: list[str]) -> Path:
    """A copy of that folder, in which the steps have run."""
    files = sorted(one for one in (_SOURCES / name).iterdir() if one.is_file())
    digest = hashlib.sha256(b"".join(one.read_bytes() for one in files)).hexdigest()[:12]
    home = CHECKOUT / "build/readers" / f"{name}-{digest}"
    home.mkdir(parents=True, exist_ok=True)
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "complete").exists():
            if not shutil.which(steps[0][0]):
                raise FileNotFoundError(f"there is no {steps[0][0]}: run scripts/install-deps clients")
            for one in files:
                shutil.copy(one, home)
            for step in steps:
                subprocess.run(step, cwd=home, check=True)
            (home / "complete").touch()
    return home


@functools.cache
def go() -> tuple[object, ...]:
    return (_built("go", ["go", "build", "-buildvcs=false", "-o", "reader", "."]) / "reader",)


@functools.cache
def node() -> tuple[object, ...]:
    return "node", _built("node", ["npm", "ci", "--silent", "--ignore-scripts", "--no-audit"]) / "reader.js"


def python() -> tuple[object, ...]:
    return sys.executable, _SOURCES / "python_reader.py"


@functools.cache
def faust() -> tuple[object, ...]:
    """Faust needs an older aiokafka than the tests have, and so an environment of its own."""
    install = ["venv/bin/pip", "install", "--quiet", "--requirement", "requirements.txt"]
    home = _built("faust", [sys.executable, "-m", "venv", "venv"], install)
    return home / "venv/bin/python", home / "faust_reader.py"
