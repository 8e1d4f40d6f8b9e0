from contextlib import closing

import pytest

from harness.lab import Lab
from harness.tampering import Tamperer


@pytest.fixture
def tamperer(kafka):
    with Tamperer(kafka) as tamperer:
        yield tamperer


@pytest.fixture
def upstream(kafka):
    return kafka.bootstrap


@pytest.fixture
def dogear(upstream, configure, flags):
    return configure(upstream, **flags).start()


@pytest.fixture
def lab(kafka, dogear):
    with closing(Lab(kafka, dogear)) as lab:
        yield lab
