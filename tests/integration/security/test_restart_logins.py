"""A login ends with the process, so a restart in place does not resume its connection."""

import pytest

pytestmark = pytest.mark.cluster("secured")


def test_a_connection_that_has_logged_in_is_closed(behind, connect):
    dogear = behind().start()
    connection = connect(dogear)
    assert connection.call("Metadata", 9, Topics=[])["Brokers"]
    dogear.restart_in_place()
    assert connection.closed_by_peer()
    assert connect(dogear).call("Metadata", 9, Topics=[])["Brokers"]
