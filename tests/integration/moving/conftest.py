"""Here dogear runs as it does by default, with its mirror, unless a test parametrizes `flags`."""

import pytest

from harness.admin import Admin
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
def topic(direct):
    return direct.topic()


@pytest.fixture
def new_group(lab, direct, topic):
    """Makes groups that read `topic`, with a fresh id unless one is given."""
    return lambda prefix="group", id=None: Sides(lab, direct, lab.name(prefix) if id is None else id, topic)


@pytest.fixture
def group(new_group):
    return new_group()
