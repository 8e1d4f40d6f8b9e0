"""Here dogear runs with its defaults, behind a relay that notes what the broker is asked."""

import pytest

from harness.tampering import Tamperer


@pytest.fixture
def usual_flags():
    return {}


@pytest.fixture
def tamperer(kafka):
    with Tamperer(kafka) as tamperer:
        yield tamperer


@pytest.fixture
def upstream(tamperer):
    return str(tamperer.address)
