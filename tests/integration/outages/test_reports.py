"""What an operator is told while the brokers are away."""

import pytest

from harness.waiting import until_equal

pytestmark = [pytest.mark.full, pytest.mark.cluster("interrupted")]


def test_a_reset_that_fails_is_audited_but_its_preview_is_not(kafka, admin, group, topic):
    reset = "offsets", "reset", group.id, "--topic", topic.name, "--to-earliest"
    admin.do(*reset, "--execute")
    kafka.kill(1)
    try:
        admin.refused(*reset)
        admin.refused(*reset, "--execute")
    finally:
        kafka.start()
    assert ["it failed" in one["detail"] for one in admin.get("/v1/audit")["entries"]] == [False, True]


@pytest.mark.parametrize("flags", [{"storage": "replicated"}], ids=["replicated"])
def test_the_replicated_log_is_unavailable(kafka, dogear, admin):
    def health():
        return admin.call("GET", "/v1/status")[1].get("log", {}).get("health")

    assert health() == "writable"
    kafka.kill(1)
    try:
        until_equal(health, "unavailable")
        assert dogear.metric("dogear_log_writable") == 0
    finally:
        kafka.start()
    until_equal(health, "writable", 60)
    assert dogear.metric("dogear_log_writable") == 1
