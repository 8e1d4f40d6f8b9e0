"""Partitions that somebody adds to the log's topic, which Kafka cannot take back, are left unused."""

import journal
import pytest

from harness import partitions
from harness.dogear import run
from harness.lab import Topic
from harness.sides import Side
from harness.waiting import until

ADVICE = "set [storage] partitions = 6"


@pytest.fixture
def deployment(plan):
    return plan(1, partitions=None, mirror="off")


def commit_some(lab, topic):
    groups = [Side(lab, lab.name("group"), topic) for _ in range(12)]
    for offset, group in enumerate(groups):
        group.commit({0: offset})
    return groups


def expect_all(groups):
    assert [group.offsets() for group in groups] == [{0: offset} for offset in range(12)]


def check_config(instance):
    return run("config", "check", "--storage", "replicated", *shared_flags(instance))


def shared_flags(instance):
    (path := instance.home / "shared.toml").write_text(instance.config)
    flags = instance.flags
    return "--upstream", flags["upstream"], "--storage-topic", flags["storage_topic"], "--config", path


@pytest.mark.parametrize("presence", ["kept", pytest.param("deleted", marks=pytest.mark.full)])
def test_only_the_first_count_starts_and_others_write_nothing(kafka, deployment, through, direct, topic, presence):
    [instance] = deployment.start().instances
    groups = commit_some(through(instance), topic)
    assert instance.stop() == 0
    instance.config = "[storage]\npartitions = 3"
    assert f"has 7 partitions, and needs 4: 3 for the groups and one for the instances; {ADVICE}" in instance.refusal()

    log = Topic(deployment.topic, bytes(16))
    journal.grow(kafka, log.name, 11)
    partitions.append(direct, log, 3, [8, 10])
    ends = journal.ends(kafka, log.name)
    if presence == "deleted":
        partitions.delete_records(direct, log, ends[6], 6)
    for wrong in (3, 10, 20):
        instance.config = f"[storage]\npartitions = {wrong}"
        assert ADVICE in instance.refusal()
    checked = check_config(instance)
    assert checked.returncode != 0 and ADVICE in checked.stdout
    assert journal.ends(kafka, log.name) == ends

    instance.config = ""
    assert check_config(instance).returncode == 0
    instance.start()
    expect_all(groups)
    assert journal.ends(kafka, log.name)[7:] == ends[7:]


def test_a_topic_that_was_never_used_must_fit_exactly(kafka, deployment):
    journal.create(kafka, deployment.topic, 11)
    assert "has 11 partitions, and needs 7" in deployment.instances[0].refusal()


@pytest.mark.full
def test_a_running_instance_carries_on_and_another_joins_it(kafka, plan, through, topic):
    deployment = plan(mirror="off")
    first, second = deployment.instances
    groups = commit_some(through(first.start()), topic)
    journal.grow(kafka, deployment.topic, 11)
    # Its complaint about a later change shows that the instance has looked at the grown topic.
    journal.change(kafka, deployment.topic, "retention.ms", "604800000")
    assert "retention.ms" in until(lambda: first.admin.status()["log"]["error"], "the complaint")
    journal.change(kafka, deployment.topic, "retention.ms", "-1")
    until(lambda: first.admin.status()["log"]["error"] is None, "the complaint to end")

    deployment.start()
    expect_all([Side(through(second), group.id, topic) for group in groups])


@pytest.mark.full
def test_a_folder_is_imported_with_the_first_count(kafka, deployment, configure, through, topic):
    [instance] = deployment.start().instances
    assert instance.stop() == 0
    journal.grow(kafka, deployment.topic, 11)
    local = configure(kafka.bootstrap, mirror="off").start()
    groups = commit_some(through(local), topic)
    assert local.stop() == 0

    instance.config = "[storage]\npartitions = 10"
    assert ADVICE in run("log", "import", "--data-dir", local.data, *shared_flags(instance)).stderr
    instance.config = ""
    imported = run("log", "import", "--data-dir", local.data, *shared_flags(instance))
    assert imported.returncode == 0, imported.stderr
    lab = through(instance.start())
    expect_all([Side(lab, one.id, topic) for one in groups])
