"""The audit names the Kafka client that has reset or deleted, as the broker knows it."""

import time

import pytest

from harness.acls import GROUP, READ, TOPIC, grant
from harness.admin import Admin, group_path
from harness.api import Api
from harness.sasl import SCRAM, log_in
from harness.secured import table

pytestmark = pytest.mark.cluster("secured")


def audit(dogear):
    return [
        (one["action"], one["user"], one["via"], one["claimed"]) for one in Admin(dogear).get("/v1/audit")["entries"]
    ]


def test_each_mechanism_gives_its_user(kafka, behind, connect, offset):
    grant(kafka, "alice", READ, GROUP, offset.group)
    grant(kafka, "alice", READ, TOPIC, offset.topic.name)
    dogear = behind().start()
    assert offset.commit(connect(dogear), 10) == 0
    for value, mechanism in zip((9, 8, 7), ("PLAIN", SCRAM, "OAUTHBEARER"), strict=True):
        assert offset.commit(log_in(connect(dogear, None), "alice", mechanism), value) == 0
    assert offset.commit(log_in(connect(dogear, None), "alice", SCRAM, version=None), 6) == 0
    assert Admin(dogear).get(group_path(offset.group, "history"))["entries"][-1]["by"].endswith("logged in as alice")
    assert connect(dogear).call("DeleteGroups", 2, GroupsNames=[offset.group])["Results"][0]["ErrorCode"] == 0
    assert audit(dogear) == [*[("reset", "alice", "sasl", "lab")] * 4, ("delete", "admin", "sasl", "lab")]


def test_a_certificate_gives_its_subject_and_its_expiry_is_a_metric(kafka, configure, serving, connect, offset):
    own = kafka.authority.issue("admin")
    config = table("client", {"ssl.certificate.location": own.chain, "ssl.key.location": own.key})
    config += table("identities.admin", {"subject": "CN=admin,O=lab", "certificate": own.chain, "key": own.key})
    trust = {"upstream_ca": kafka.authority.file, "tls_client_ca": kafka.authority.file}
    dogear = configure(str(kafka.listeners["mutual"]), config=config, **serving | trust).start()
    connection = connect(dogear, None, kafka.authority.context(own))
    assert [offset.commit(connection, value) for value in (10, 9)] == [0, 0]
    assert audit(dogear) == [("reset", "CN=admin,O=lab", "certificate", "lab")]

    lines = Api(dogear).ask("GET", "/metrics").splitlines()
    expiries = {
        one.split('"')[1]: float(one.split()[1]) for one in lines if one.startswith("dogear_certificate_expiry")
    }
    assert expiries == dict.fromkeys(
        ("clients", "own_client", "identities"), pytest.approx(time.time() + 2 * 86400, abs=600)
    )
