"""The first release, built once from the repository's history."""

import fcntl
import os
import subprocess
from pathlib import Path

from .dogear import CHECKOUT

COMMIT = "41daf43"


def binary() -> Path:
    home = CHECKOUT / "build/released" / COMMIT
    home.mkdir(parents=True, exist_ok=True)
    program = home / "build/release/dogear"
    with open(home / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            source = subprocess.run(["git", "-C", CHECKOUT, "archive", COMMIT], stdout=subprocess.PIPE, check=True)
            subprocess.run(["tar", "-x", "-C", home], input=source.stdout, check=True)
            # Unoptimized, it builds in a third of the time.
            subprocess.run(["cmake", "--preset", "release", "-DCMAKE_CXX_FLAGS_RELEASE=-O0"], cwd=home, check=True)
            build = ["cmake", "--build", program.parent, "--target", "dogear", "--parallel", str(os.cpu_count())]
            subprocess.run(list(map(str, build)), check=True)
    return program
