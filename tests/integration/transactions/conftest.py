"""Here dogear runs as it does by default, with its mirror, unless a test parametrizes `flags`."""

import pytest

from harness.admin import Admin
from harness.producers import Producer
from harness.sides import Sides


@pytest.fixture
def flags():
    return {}


@pytest.fixture(autouse=True)
def dogear(kafka, configure, flags):
    return configure(kafka.bootstrap, **flags).start()


@pytest.fixture
def admin(dogear):
    return Admin(dogear)


@pytest.fixture
def new_group(lab, direct):
    topic = direct.topic()
    return lambda: Sides(lab, direct, lab.name("group"), topic)


@pytest.fixture
def group(new_group):
    return new_group()


@pytest.fixture
def producer(direct):
    """Only its TxnOffsetCommit passes through dogear, which therefore never sees a transaction end."""
    return Producer(direct)
