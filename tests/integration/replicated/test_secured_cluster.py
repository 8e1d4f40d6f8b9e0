"""The log on a cluster with SASL, TLS and ACLs."""

import json
import os
import shutil
import signal
import time
from contextlib import ExitStack
from urllib.request import urlopen

import pytest
from spread import group_on_each

from harness import acls
from harness.groups import UNKNOWN_MEMBER_ID, committing, error_codes
from harness.sasl import password
from harness.secured import credentials, table, used_by
from harness.sides import Side
from harness.waiting import until

pytestmark = pytest.mark.cluster("secured")

ALL, CREATE = 2, 5
RIGHTS = {  # As docs/guides/replicated.md lists them.
    "create": CREATE,
    "read": acls.READ,
    "write": acls.WRITE,
    "delete": acls.DELETE,
    "describe_configs": acls.DESCRIBE_CONFIGS,
}


@pytest.fixture
def allow(kafka):
    """Gives a user rights on a deployment's topic, for this test."""
    with ExitStack() as cleanup:

        def grant(user, deployment, rights=RIGHTS):
            for right in rights:
                cleanup.callback(acls.grant(kafka, user, RIGHTS[right], acls.TOPIC, deployment.topic).delete, kafka)

        yield grant


@pytest.fixture
def over_tls(plan, kafka):
    own = table("client", credentials("mirror", "SASL_SSL"))
    usual = {"upstream": kafka.listeners["tls"], "upstream_ca": kafka.authority.file, "mirror": "off", "config": own}
    return lambda size, **options: plan(size, **usual | options)


def write_enough_to_compact(side):
    group = side.group()
    for offset in range(30):
        assert error_codes(group.commit(committing(side.topic, dict.fromkeys(range(3), offset), "x" * 4000))) == [0] * 3


def test_the_documented_rights_suffice_and_clients_keep_their_own(kafka, over_tls, allow, through, topic):
    deployment = over_tls(2, partitions=2, log_level="debug")
    allow("mirror", deployment)
    first, _ = deployment.start().instances
    groups = group_on_each(through(first), deployment, topic)

    # The owner asks about the client on the client's own connection, whichever instance that goes through.
    for side in groups:
        theirs = used_by(side.group(), "bob")
        assert error_codes(theirs.commit(committing(topic, {0: 2}))) == [acls.GROUP_DENIED]
        acls.grant(kafka, "bob", acls.READ, acls.GROUP, side.id)
        assert error_codes(used_by(theirs, "bob").commit(committing(topic, {0: 2}))) == [acls.TOPIC_DENIED]
        side.expect({0: 1})

    write_enough_to_compact(groups[1])
    until(lambda: first.admin.status()["log"]["compactions_done"], "a compaction")
    assert first.admin.status()["log"]["error"] is None
    assert not any(password("mirror") in instance.log for instance in deployment.instances)


@pytest.mark.parametrize("missing", ["create", "describe_configs"])
def test_an_instance_that_may_not_set_up_the_topic_says_so_and_ends(over_tls, allow, missing):
    deployment = over_tls(1, partitions=1)
    allow("mirror", deployment, RIGHTS.keys() - {missing})
    complaint = deployment.instances[0].refusal()
    assert deployment.topic in complaint and "authorization failed" in complaint.lower()


@pytest.mark.parametrize("missing", ["write", pytest.param("read", marks=pytest.mark.full)])
def test_an_instance_that_may_not_use_the_topic_says_so_and_waits_for_the_right(over_tls, allow, missing):
    deployment = over_tls(1, partitions=1)
    [instance] = deployment.instances
    allow("mirror", deployment, RIGHTS.keys() - {missing})
    instance.launch()
    until(lambda: f"cannot {missing}" in instance.log and "authorization failed" in instance.log, "the complaint")
    assert instance.status("/readyz") == 503
    allow("mirror", deployment, [missing])
    instance.wait_until_ready()


@pytest.mark.parametrize("size", [1, pytest.param(2, marks=pytest.mark.full)])
def test_an_instance_that_loses_the_right_to_read_the_topic_is_not_ready(kafka, over_tls, allow, size):
    deployment = over_tls(size, partitions=1)
    instance = deployment.instances[0]
    instance.config = instance.config.replace("mirror", "alice")
    for user in ("mirror", "alice"):
        allow(user, deployment)
    deployment.start()
    denial = acls.grant(kafka, "alice", acls.READ, acls.TOPIC, deployment.topic, acls.DENY)
    until(lambda: "cannot read" in instance.readiness(), "the instance to say why it is not ready")
    assert instance.status("/readyz") == 503
    assert all(other.status("/readyz") == 200 for other in deployment.others(instance))
    denial.delete(kafka)
    instance.wait_until_ready()


@pytest.mark.full
def test_an_owner_that_cannot_write_to_the_log_gives_way_and_passes_requests_on(kafka, over_tls, allow, through, topic):
    deployment = over_tls(2, partitions=2)
    cut_off, other = deployment.instances
    cut_off.config = cut_off.config.replace("mirror", "alice")
    allow("mirror", deployment)
    allow("alice", deployment)
    group, _ = group_on_each(through(cut_off), deployment.start(), topic)

    denial = acls.grant(kafka, "alice", acls.WRITE, acls.TOPIC, deployment.topic, acls.DENY)
    until(lambda: group.commit({0: 2}) is None, "the takeover")
    assert other.admin.describe(group.id)["instance"] == str(other.peer)
    elsewhere = Side(through(other), group.id, topic)
    elsewhere.expect({0: 2})
    for offset in range(40):  # For longer than an unanswered ping is borne.
        elsewhere.commit({0: offset})
        group.expect({0: offset})
        time.sleep(0.1)
    elsewhere.commit({0: 3})

    denial.delete(kafka)
    deployment.settle()
    group.expect({0: 3})


@pytest.mark.full
def test_without_the_right_to_delete_groups_are_served_and_status_says_why(over_tls, allow, through, topic):
    deployment = over_tls(1, partitions=1)
    allow("mirror", deployment, RIGHTS.keys() - {"delete"})
    [instance] = deployment.start().instances
    [group] = group_on_each(through(instance), deployment, topic)
    write_enough_to_compact(group)
    until(lambda: "cannot delete old records" in (instance.admin.status()["log"]["error"] or ""), "the complaint")
    group.commit({0: 100})
    allow("mirror", deployment, ["delete"])
    until(lambda: instance.admin.status()["log"]["compactions_done"], "a compaction")


def test_sighup_makes_the_log_present_a_new_certificate(kafka, plan, allow, tmp_path):
    files = {"ssl.certificate.location": tmp_path / "own.pem", "ssl.key.location": tmp_path / "own.key"}

    def install(user):
        for source, target in zip(kafka.authority.issue(user), files.values(), strict=True):
            shutil.copy(source, target)

    install("old")
    flags = {"upstream": kafka.listeners["mutual"], "upstream_ca": kafka.authority.file}
    deployment = plan(1, partitions=1, config=table("client", files), **flags)
    for user in ("old", "new"):
        allow(user, deployment)
    [instance] = deployment.start().instances
    instance.admin.do("retention", "set", "before", "1d")

    install("new")
    os.kill(instance.pid, signal.SIGHUP)
    until(lambda: "replicated log: connected anew" in instance.log, "the reload")
    acls.grant(kafka, "old", ALL, acls.TOPIC, deployment.topic, acls.DENY)
    for number in range(300):  # Enough for a compaction.
        rule = {"pattern": "x" * 1000, "retention_ms": 1000 + number}
        urlopen(f"http://{instance.http}/v1/retention", json.dumps(rule).encode(), timeout=30).close()
    until(lambda: instance.admin.status()["log"]["compactions_done"], "a compaction")
    assert "before" in instance.admin.do("retention", "list")
    assert "replicated log: lost" not in instance.log and "cannot read topic" not in instance.log


def test_verdicts_are_refreshed_and_revoked_through_any_instance(kafka, over_tls, allow, through, topic):
    deployment = over_tls(2, partitions=2)
    allow("mirror", deployment)
    first, _ = deployment.start().instances
    groups = [side.group() for side in group_on_each(through(first), deployment, topic)]
    rights = [acls.grant(kafka, "alice", acls.READ, acls.GROUP, group.id) for group in groups]
    hers, his = ([used_by(group, user) for group in groups * 2] for user in ("alice", "bob"))

    def answers(some):
        return {one.call("Heartbeat", 4, GroupId=one.id)["ErrorCode"] for one in some}

    def keep_asking(seconds, allowed):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            assert answers(hers) <= allowed and answers(his) == {acls.GROUP_DENIED}
            time.sleep(0.05)

    keep_asking(4.5, {UNKNOWN_MEMBER_ID})
    for right in rights:
        right.delete(kafka)
    keep_asking(5, {UNKNOWN_MEMBER_ID, acls.GROUP_DENIED})
    assert answers(hers) == {acls.GROUP_DENIED}
