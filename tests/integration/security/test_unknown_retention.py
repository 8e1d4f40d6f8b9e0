"""dogear's own client may not read the brokers' settings."""

import pytest

from harness.admin import Admin, group_path
from harness.api import Api
from harness.waiting import until

pytestmark = pytest.mark.cluster("secured")


def test_offsets_expire_only_by_a_retention_that_is_known(behind, connect, offset):
    dogear = behind(user="bob", mirror="off").start()
    admin = Admin(dogear)
    offset.check(connect(dogear))
    assert admin.get(group_path(offset.group, "lag"))["expires_ms"] is None
    assert Api(dogear).ask("GET", "/v1/retention")["default_ms"] is None
    assert "DESCRIBE_CONFIGS" in admin.do("retention", "list")
    assert "\ndogear_retention_known 0" in Api(dogear).ask("GET", "/metrics")
    never = f'dogear_group_expiry_timestamp_seconds{{consumergroup="{offset.group}"}} +Inf'
    until(lambda: never in Api(dogear).ask("GET", "/metrics"), "the group's expiry")
    until(lambda: dogear.log.count("so offsets expire only by retention rules") == 1, "the warning")

    dogear.stop()
    dogear.config += "[coordinator]\noffsets.retention.minutes = 60"
    dogear.start()
    lag = admin.get(group_path(offset.group, "lag"))
    assert lag["expires_ms"] == lag["partitions"][0]["commit_time_ms"] + 3_600_000
    assert admin.do("retention", "list").split()[2:] == ["(default)", "1h"]
