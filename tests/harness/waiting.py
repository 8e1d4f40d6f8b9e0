"""Waiting on conditions. The limits only end a test that has already failed, so they are generous."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def until(attempt: Callable[[], T | None], what: str, seconds: float = 30) -> T:
    """Repeats `attempt` until it gives something true. A refused or dropped connection counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := attempt():
                return result
        except ConnectionError:
            pass
        time.sleep(0.05)
    raise TimeoutError(f"waited {seconds} s for {what}")


def until_equal(read: Callable[[], object], expected: object, seconds: float = 30) -> None:
    """Waits for `read` to give `expected`, and otherwise fails with what it gives instead."""
    try:
        until(lambda: read() == expected, repr(expected), seconds)
    except TimeoutError:
        raise AssertionError(f"waited {seconds} s for {expected!r}, but it is {read()!r}") from None
