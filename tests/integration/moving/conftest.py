"""Here dogear runs as it does by default, with its mirror, unless a test parametrizes `flags`."""

import pytest


@pytest.fixture
def usual_flags():
    return {}
