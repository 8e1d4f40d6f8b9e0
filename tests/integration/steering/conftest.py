"""Here dogear mirrors, as by default, and looks at lag five times a second. A test may parametrize `flags`."""

import pytest
from team import Team

from harness.api import Api


@pytest.fixture
def usual_flags():
    return {"lag_interval_ms": 200}


@pytest.fixture
def api(dogear):
    return Api(dogear)


@pytest.fixture
def new_team(workload, admin, client):
    """Makes a group of the test's `client`, on a topic with that many partitions. All members get the settings."""
    return lambda size, settings=None: Team(workload(size), admin, client, settings or {})
