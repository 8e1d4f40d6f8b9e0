"""Here dogear mirrors, as by default, and looks at lag five times a second. A test may parametrize `flags`."""

import pytest

from harness.api import Api


@pytest.fixture
def usual_flags():
    return {"lag_interval_ms": 200}


@pytest.fixture
def api(dogear):
    return Api(dogear)
