"""Here dogear runs with its defaults, behind a relay that notes what the broker is asked."""

import pytest


@pytest.fixture
def usual_flags():
    return {}


@pytest.fixture
def upstream(tamperer):
    return str(tamperer.address)
