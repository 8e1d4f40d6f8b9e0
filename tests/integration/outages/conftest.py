"""Here dogear runs as it does by default, with its mirror."""

import pytest

from harness.tampering import Tamperer


@pytest.fixture
def usual_flags():
    return {}


@pytest.fixture
def tamperer(kafka):
    with Tamperer(kafka) as tamperer:
        yield tamperer
