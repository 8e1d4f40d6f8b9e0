"""What `dogear config check` finds out from a real cluster."""

from contextlib import ExitStack

import pytest

from harness import acls, system
from harness.acls import CLUSTER, DELETE, DESCRIBE, DESCRIBE_CONFIGS, GROUP, PREFIXED, READ, TOPIC, WRITE
from harness.fake_broker import FakeBroker
from harness.groups import Group, Member, committing
from harness.sasl import password
from harness.secured import credentials, table
from harness.system import HOST

CREATE = 5
secured = pytest.mark.cluster("secured")


@pytest.fixture
def grant(kafka):
    """Gives bob rights until the test ends."""
    with ExitStack() as cleanup:

        def make(kind, name, *operations, **options):
            for one in operations:
                cleanup.callback(acls.grant(kafka, "bob", one, kind, name, **options).delete, kafka)

        yield make


def test_a_closed_port_is_unreachable(check):
    address = f"{HOST}:{system.free_ports()}"
    checked = check(upstream=address)
    assert (checked.status, checked.results) == (3, {"settings": "ok", "reachable": "failed"})
    assert address in checked.complaint


def test_an_old_broker_is_unfit(check):
    with FakeBroker(Metadata=11) as broker:
        checked = check(upstream=str(broker.address))
    assert checked.status == 6
    assert "Kafka 3.1" in checked.complaint


@pytest.mark.cluster("single", pytest.param("kafka3.9", marks=pytest.mark.full))
def test_an_open_cluster_passes_gives_its_settings_and_is_left_alone(check, kafka, direct):
    name = direct.name("log")
    text = f'[coordinator]\ngroup.max.size = 9\n[storage]\nmode = "replicated"\ntopic = "{name}"'
    checked = check(text, upstream=kafka.bootstrap)
    assert checked.status == 0, checked.complaint
    passed = ["settings", "reachable", "logged in", "brokers", "cluster rights", "group rights", "topic rights"]
    assert checked.results == dict.fromkeys(passed, "ok") | {"log topic": "warning"}
    assert checked.settings["coordinator.group.min.session.timeout.ms"] == ("1000", "cluster", "broker 1")
    assert checked.settings["coordinator.group.max.size"][:2] == ("9", "file")
    topics = {one["Name"] for one in direct.connect().call("Metadata", 12, Topics=None)["Topics"]}
    groups = {one["GroupId"] for one in direct.connect().call("ListGroups", 4)["Groups"]}
    assert not {name, "dogear-config-check"} & (topics | groups)


@pytest.mark.parametrize("assignment", [b"x", b"not in the consumers' format"])
def test_a_group_with_an_unreadable_assignment_is_checked_like_any_other(check, kafka, direct, assignment):
    group = Group(direct)
    member = Member(group, "odd")
    group.gather(member)
    assert member.sync(Assignments=[{"MemberId": member.id, "Assignment": assignment}])["ErrorCode"] == 0
    checked = check("", "--groups", group.id, upstream=kafka.bootstrap)
    assert (checked.status, checked.results["group rights"]) == (0, "ok")


@secured
def test_a_password_from_a_file_or_the_environment_logs_in(check, kafka, tmp_path, monkeypatch):
    login = credentials("admin")
    del login["sasl.password"]
    (kept := tmp_path / "password").write_text(password("admin") + "\r\n")
    assert check(table("client", login | {"sasl.password_file": kept}), upstream=kafka.bootstrap).status == 0

    from_variable = table("client", login | {"sasl.password_env": "KAFKA_PASSWORD"})
    monkeypatch.setenv("KAFKA_PASSWORD", password("admin"))
    assert check(from_variable, upstream=kafka.bootstrap).status == 0
    monkeypatch.setenv("KAFKA_PASSWORD", "not-the-password")
    refused = check(from_variable, upstream=kafka.bootstrap)
    assert (refused.status, refused.results["logged in"]) == (4, "failed")
    assert "not-the-password" not in refused.output + refused.complaint


@secured
@pytest.mark.full
def test_no_login_where_one_is_needed_is_named(check, kafka):
    assert check(upstream=kafka.bootstrap).status == 4


@secured
def test_each_missing_right_is_named_until_it_is_granted(check, kafka, direct, grant):
    prefix, topic = direct.name("team"), direct.topic()
    Group(direct, group_id=f"{prefix}-billing").commit(committing(topic, {0: 1}))

    def as_bob():
        return check(table("client", credentials("bob")), "--groups", f"{prefix}-*", upstream=kafka.bootstrap)

    checked = as_bob()
    assert checked.status == 5
    assert "DESCRIBE_CONFIGS on the cluster" in checked.complaint
    assert f'READ on the groups "{prefix}-*"' in checked.details["group rights"]

    grant(CLUSTER, "kafka-cluster", DESCRIBE_CONFIGS)
    grant(GROUP, prefix, READ, pattern=PREFIXED)
    grant(TOPIC, topic.name, DESCRIBE)
    checked = as_bob()
    assert checked.status == 5
    assert f'lacks DELETE on the groups "{prefix}-billing", "{prefix}-*"' in checked.complaint
    assert f'lacks READ on the groups\' topics "{topic.name}"' in checked.details["topic rights"]

    grant(GROUP, prefix, DELETE, pattern=PREFIXED)
    grant(TOPIC, topic.name, READ)
    checked = as_bob()
    assert (checked.status, checked.results["group rights"], checked.results["topic rights"]) == (0, "ok", "warning")


@secured
def test_the_replicated_log_needs_its_rights_and_a_safe_topic(check, kafka, direct, grant):
    name = direct.name("log")
    grant(CLUSTER, "kafka-cluster", DESCRIBE_CONFIGS)

    def as_bob():
        flags = "--observe-only", "--storage", "replicated", "--storage-topic", name
        checked = check(table("client", credentials("bob")), *flags, upstream=kafka.bootstrap)
        return checked.status, checked.details["log topic"].removeprefix("dogear's own client ")

    assert as_bob() == (5, f"lacks DESCRIBE, DESCRIBE_CONFIGS, READ, WRITE, DELETE on {name}")
    grant(TOPIC, name, READ, WRITE)
    assert as_bob() == (5, f"{name} does not exist, and dogear's own client lacks CREATE on it")
    grant(TOPIC, name, CREATE)
    assert as_bob()[0] == 0
    direct.topic(name=name, partitions=3)
    assert as_bob() == (5, f"lacks DESCRIBE_CONFIGS, DELETE on {name}")
    grant(TOPIC, name, DESCRIBE_CONFIGS, DELETE)
    status, detail = as_bob()
    assert (status, "has 3 partitions, and needs 7" in detail) == (6, True)


@pytest.mark.full
def test_the_topic_that_dogear_creates_passes(check, kafka, configure, direct):
    text = f'[storage]\nmode = "replicated"\npartitions = 2\ntopic = "{direct.name("log")}"'
    configure(kafka.bootstrap, config=text).start()
    assert check(text, upstream=kafka.bootstrap).results["log topic"] == "ok"


def test_the_longest_group_id_does_not_fail_the_check(check, kafka, direct):
    prefix = direct.name("long")
    group = Group(direct, group_id=prefix.ljust(32_767, "x"))
    group.commit(committing(direct.topic(), {0: 1}))
    checked = check("", "--groups", prefix + "*", upstream=kafka.bootstrap)
    assert group.delete()["Results"][0]["ErrorCode"] == 0
    assert (checked.status, checked.results["group rights"]) == (0, "ok"), checked.details
