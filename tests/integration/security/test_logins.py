"""Nothing is served before a login, during one, or after it has expired."""

import time

import pytest

from harness.acls import GROUP, GROUP_DENIED, READ, TOPIC, grant
from harness.sasl import CLOSED, SCRAM, LoginRefused, bearer_token, log_in, outcome, password, tokens
from harness.secured import LIFETIME
from harness.waiting import until, until_equal
from harness.wire import framed

pytestmark = pytest.mark.cluster("secured")

SASL_AUTHENTICATION_FAILED = 58
MECHANISMS = ("PLAIN", SCRAM, "OAUTHBEARER")
VERSIONS = (None, 0, 1, 2)  # Of SaslAuthenticate; None is for bare tokens.


def test_every_mechanism_and_version_logs_in_as_its_user_and_no_secret_is_logged(behind, serving, connect, offset):
    dogear = behind("tls", log_level="debug", client={"debug": "all"}, **serving).start()
    token = bearer_token("admin")
    for mechanism in MECHANISMS:
        for version in VERSIONS:
            secret = token if mechanism == "OAUTHBEARER" else None
            offset.check(log_in(connect(dogear, None), "admin", mechanism, version, secret))
            assert offset.commit(log_in(connect(dogear, None), "bob", mechanism, version)) == GROUP_DENIED
    with pytest.raises(LoginRefused):
        log_in(connect(dogear, None), "admin", secret=password("mistyped"))
    unannounced = connect(dogear, None)
    unannounced.socket.sendall(framed(next(tokens("PLAIN", "admin"))))
    assert outcome(unannounced.read_frame) == CLOSED
    assert dogear.stop() == 0
    assert " debug librdkafka" in dogear.log
    assert not [secret for secret in (password(""), token, "PRIVATE KEY") if secret in dogear.log]


def test_a_failed_login_says_why_and_serves_nothing(behind, connect, offset):
    dogear = behind(mirror="off").start()
    assert offset.commit(admin := connect(dogear), 10) == 0
    for mechanism, cause in zip(MECHANISMS, ("password", "invalid credentials", "invalid_token"), strict=True):
        wrong = bearer_token("admin", -60) if mechanism == "OAUTHBEARER" else "wrong"
        with pytest.raises(LoginRefused, match=f"{SASL_AUTHENTICATION_FAILED}.*{cause}"):
            log_in(framed_login := connect(dogear, None), "admin", mechanism, 2, wrong)
        with pytest.raises(ConnectionError):
            log_in(bare_login := connect(dogear, None), "admin", mechanism, None, wrong)
        for connection in (framed_login, bare_login):
            with pytest.raises(ConnectionError):
                offset.commit(connection, 99)
    assert offset.read(admin) == 10


@pytest.mark.parametrize("stage", ["handshake", "bare handshake", "half of SCRAM", "refused token", "second login"])
def test_nothing_is_served_in_the_middle_of_a_login(behind, connect, offset, stage):
    dogear = behind("brief" if stage == "second login" else "client", mirror="off").start()
    assert offset.commit(connect(dogear), 10) == 0
    connection = connect(dogear, None)
    if stage == "second login":
        assert offset.commit(log_in(connection, "admin", SCRAM), 10) == 0
    mechanism = "OAUTHBEARER" if stage == "refused token" else SCRAM
    assert connection.call("SaslHandshake", int(stage != "bare handshake"), Mechanism=mechanism)["ErrorCode"] == 0
    if stage in ("half of SCRAM", "refused token"):
        first = next(tokens(mechanism, "admin", bearer_token("admin", -60)))
        assert connection.call("SaslAuthenticate", 2, AuthBytes=first)["ErrorCode"] == 0
    assert outcome(lambda: offset.commit(connection, 99)) != 0
    assert outcome(lambda: offset.read(connection)) == CLOSED
    assert offset.read(connect(dogear)) == 10


def test_nothing_is_served_once_a_login_has_expired(behind, connect, offset):
    dogear = behind("brief", mirror="off").start()
    connections = []
    for version in VERSIONS:
        for mechanism in MECHANISMS:
            connections.append(log_in(connect(dogear, None), "admin", mechanism, version))
            assert offset.commit(connections[-1], 10) == 0
    time.sleep(LIFETIME + 0.1)  # Any request would close a connection, so there is nothing to poll.
    assert [outcome(lambda one=one: offset.commit(one, 99)) for one in connections] == [CLOSED] * len(connections)
    assert offset.read(connect(dogear)) == 10


def test_a_verdict_does_not_outlast_its_login(kafka, behind, connect, offset):
    acl = grant(kafka, "alice", READ, GROUP, offset.group)
    grant(kafka, "alice", READ, TOPIC, offset.topic.name)
    connection = connect(behind("brief").start(), "alice")
    offset.check(connection)
    acl.delete(kafka)
    assert offset.commit(log_in(connection, "alice")) == GROUP_DENIED


def test_a_wrong_password_of_dogears_own_is_named_and_not_shown(behind):
    dogear = behind(client={"sasl.password": password("mistyped")}, log_level="debug")
    dogear.launch()
    until(lambda: "waiting for the cluster" in dogear.log, "a complaint")
    assert "invalid credentials" in dogear.log.partition("waiting for the cluster")[2].splitlines()[0]
    assert dogear.status("/readyz") == 503
    assert password("") not in dogear.log


def test_rights_that_dogears_own_client_lacks_are_named(kafka, behind, connect, offset):
    dogear = behind(user="mirror").start()
    [settings] = [line for line in dogear.log.splitlines() if "coordinator settings" in line]
    assert "authorization failed" in settings.lower()
    assert offset.commit(connect(dogear), 10) == 0
    [failing] = until(lambda: [line for line in dogear.log.splitlines() if "mirror is failing" in line], "a warning")
    assert "group authorization failed" in failing.lower()
    grant(kafka, "mirror", READ, TOPIC, offset.topic.name)
    grant(kafka, "mirror", READ, GROUP, offset.group)
    until_equal(offset.copy, 10)
