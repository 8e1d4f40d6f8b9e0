"""Keeps a sample of the frames that tests send and receive, as seeds for the fuzzers."""

import struct
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[2] / "build" / "fuzz"
_LONGEST = 2000
_kept: set[str] = set()


def keep_request(api: str, version: int, frame: bytes) -> None:
    _keep(f"requests/{api}-{version}", frame)


def keep_response(api: str, key: int, version: int, frame: bytes) -> None:
    _keep(f"responses/{api}-{version}", struct.pack(">ihhii", 0, key, version, 0, len(frame)) + frame)


def _keep(kind: str, seed: bytes) -> None:
    name = f"{kind}-{len(seed) // 100}"
    if len(seed) <= _LONGEST and name not in _kept:
        _kept.add(name)
        (FOLDER / name).parent.mkdir(parents=True, exist_ok=True)
        (FOLDER / name).write_bytes(seed)
