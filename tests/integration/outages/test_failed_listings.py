"""While one broker is away, the cluster's groups cannot be listed."""

import pytest

from harness.api import Api
from harness.partitions import append
from harness.waiting import until_equal

LOAD_IN_PROGRESS = 14


@pytest.fixture
def upstream(tamperer):
    return str(tamperer.address)


@pytest.mark.parametrize("flags", [{"lag_interval_ms": 200}])
def test_the_lag_of_a_known_upstream_group_is_still_followed(lab, dogear, group, tamperer):
    def lags():
        return [one["lag"] for one in Api(dogear).ask("GET", "/v1/lag")["groups"] if one["group"] == group.id]

    append(lab, group.topic, 10)
    group.direct.commit({0: 4})
    until_equal(lags, [6])
    tamperer.responses["ListGroups"] = lambda response: response.update(ErrorCode=LOAD_IN_PROGRESS, Groups=[])
    until_equal(lambda: dogear.metric("dogear_lag_failing"), 1)
    assert lags() == [6]
    group.direct.commit({0: 7})
    until_equal(lags, [3])
    tamperer.responses.clear()
    until_equal(lambda: dogear.metric("dogear_lag_failing"), 0)
