"""Fixtures for tests with real consumers, and for those that look at a group from both sides of dogear."""

import functools
from contextlib import ExitStack, closing

import pytest

from harness.admin import Admin
from harness.browser import Browser
from harness.java import Jvm
from harness.sides import Sides
from harness.tampering import Tamperer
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


@pytest.fixture
def tamperer(kafka):
    with Tamperer(kafka) as tamperer:
        yield tamperer


@pytest.fixture
def admin(dogear):
    return Admin(dogear)


@pytest.fixture(scope="module")
def chromium():
    with closing(Browser()) as browser:
        yield browser


@pytest.fixture
def browser(chromium, dogear):
    """Fails the test if the page throws, or breaks its content security policy."""
    yield chromium
    chromium.open("about:blank")
    assert chromium.errors() == []


@pytest.fixture
def topic(direct):
    return direct.topic()


@pytest.fixture
def new_group(lab, direct, topic):
    """Makes groups that read `topic`, with a fresh id unless one is given."""
    return lambda prefix="group", id=None: Sides(lab, direct, lab.name(prefix) if id is None else id, topic)


@pytest.fixture
def group(new_group):
    return new_group()
