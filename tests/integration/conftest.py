"""Fixtures for tests with real consumers."""

import functools
from contextlib import ExitStack, closing

import pytest

from harness.java import Jvm
from harness.workload import Workload


@pytest.fixture(scope="session")
def jvm():
    """Gives the JVM that all Java consumers share, starting it on first use."""
    with ExitStack() as cleanup:
        yield functools.cache(lambda: cleanup.enter_context(closing(Jvm())))


@pytest.fixture
def workload(lab, jvm):
    """Makes a fresh topic with that many partitions, and a fresh group to read it."""
    with ExitStack() as cleanup:
        yield lambda size: cleanup.enter_context(closing(Workload(lab, jvm, lab.topic(partitions=size), size)))
