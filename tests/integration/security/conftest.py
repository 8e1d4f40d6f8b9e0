"""Every test here uses the secured broker. `direct` is the admin's lab on its SASL_PLAINTEXT listener."""

import secrets
from contextlib import ExitStack, closing

import pytest

from harness.certificates import encrypt
from harness.groups import Group, committing, error_codes
from harness.sasl import log_in
from harness.secured import credentials, table
from harness.wire import Connection


@pytest.fixture
def serving(kafka):
    """The flags that make dogear speak TLS to clients."""
    certificate = kafka.authority.issue("dogear")
    return {"tls_certificate": certificate.chain, "tls_key": certificate.key}


@pytest.fixture
def behind(kafka, configure):
    """Makes a dogear, not yet started, for one of the broker's SASL listeners."""

    def make(listener="client", user="admin", limits=None, client=None, **flags):
        plain = listener == "client"
        own = credentials(user, "SASL_PLAINTEXT" if plain else "SASL_SSL") | (client or {})
        usual = {} if plain else {"upstream_ca": kafka.authority.file}
        upstream = kafka.bootstrap if plain else str(kafka.listeners[listener])
        return configure(upstream, config=table("client", own) + table("limits", limits or {}), **usual | flags)

    return make


@pytest.fixture
def connect(kafka):
    """Connects to a dogear's broker port, with TLS if it speaks that, and logs in unless `user` is None."""
    with ExitStack() as cleanup:

        def make(dogear, user="admin", context=None):
            connection = cleanup.enter_context(closing(Connection(dogear.address(1))))
            if "tls_certificate" in dogear.flags:
                encrypt(connection, context or kafka.authority.context())
            return log_in(connection, user) if user else connection

        yield make


class Offset:
    """The offset of one partition in a fresh group, for use on any connection."""

    def __init__(self, direct, topic):
        self.on_cluster, self.topic = Group(direct), topic
        self.group = self.on_cluster.id

    def commit(self, connection, value=1):
        topics = [committing(self.topic, {0: value})]
        return error_codes(connection.call("OffsetCommit", 9, GroupId=self.group, Topics=topics))[0]

    def read(self, connection):
        reply = connection.call("OffsetFetch", 7, GroupId=self.group, Topics=None)
        assert reply["ErrorCode"] == 0, reply
        return reply["Topics"][0]["Partitions"][0]["CommittedOffset"] if reply["Topics"] else None

    def copy(self):
        return self.read(self.on_cluster.connection)

    def check(self, connection):
        """Asserts that the connection is served."""
        value = secrets.randbelow(1 << 40)
        assert (self.commit(connection, value), self.read(connection)) == (0, value)


@pytest.fixture
def topic(direct):
    return direct.topic(partitions=8)


@pytest.fixture
def new_offset(direct, topic):
    return lambda: Offset(direct, topic)


@pytest.fixture
def offset(new_offset):
    return new_offset()
