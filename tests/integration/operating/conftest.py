"""Here dogear mirrors, as by default, and looks at lag five times a second. A test may parametrize `flags`."""

from contextlib import closing

import pytest

from harness import partitions
from harness.api import Api
from harness.groups_tool import GroupsTool


@pytest.fixture
def usual_flags():
    return {"lag_interval_ms": 200}


@pytest.fixture
def api(dogear):
    return Api(dogear)


@pytest.fixture
def tool(dogear):
    """Kafka's kafka-consumer-groups, through dogear."""
    with closing(GroupsTool(dogear.bootstrap)) as tool:
        yield tool


@pytest.fixture
def behind(lab, group):
    """A group without members, at 4, 7 and 10 in partitions of 10 records."""
    partitions.append(lab, group.topic, 10, range(3))
    group.proxied.commit({0: 4, 1: 7, 2: 10})
    return group
