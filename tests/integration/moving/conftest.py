"""Here dogear runs as it does by default, with its mirror, unless a test parametrizes `flags`."""

import pytest


@pytest.fixture(autouse=True)
def dogear(kafka, configure, flags):
    return configure(kafka.bootstrap, **flags).start()
