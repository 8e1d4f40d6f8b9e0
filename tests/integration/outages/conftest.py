"""Here dogear runs as it does by default, with its mirror."""

import pytest


@pytest.fixture
def usual_flags():
    return {}
