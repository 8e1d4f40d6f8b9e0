"""What /metrics says of the traffic to brokers."""

from contextlib import suppress

import pytest

from harness import partitions, records
from harness.api import Api
from harness.waiting import until_equal


def metric(dogear, name):
    lines = Api(dogear).ask("GET", "/metrics").splitlines()
    return {one.split('"')[1]: float(one.split()[1]) for one in lines if one.startswith(name + "{")}


def test_relayed_bytes_are_counted_in_each_direction(dogear, lab, topic):
    connection = partitions.leader(lab, topic)
    before = metric(dogear, "dogear_relayed_bytes_total")
    connection.call("Produce", 9, **partitions.produce(topic, records.batch([b"x" * 300_000])))
    for _ in range(2):
        connection.call("Fetch", 12, **partitions.fetch(topic))
    grown = {way: count - before[way] for way, count in metric(dogear, "dogear_relayed_bytes_total").items()}
    assert grown == pytest.approx({"to_broker": 300_000, "to_client": 600_000}, abs=2000)


@pytest.mark.full
@pytest.mark.cluster("interrupted")
def test_a_broker_is_unreachable_from_a_failed_connection_until_a_good_one(kafka, dogear):
    def after_a_try():
        with suppress(OSError), dogear.connect(1) as connection:
            connection.call("ApiVersions", 0)
        return metric(dogear, "dogear_broker_unreachable")

    assert after_a_try() == {"1": 0}
    kafka.kill(1)
    try:
        until_equal(after_a_try, {"1": 1})
    finally:
        kafka.start()
    until_equal(after_a_try, {"1": 0})
