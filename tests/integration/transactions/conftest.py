"""Here dogear runs as it does by default, with its mirror, unless a test parametrizes `flags`."""

import pytest

from harness.producers import Producer


@pytest.fixture
def usual_flags():
    return {}


@pytest.fixture
def producer(direct):
    """Only its TxnOffsetCommit passes through dogear, which therefore never sees a transaction end."""
    return Producer(direct)
