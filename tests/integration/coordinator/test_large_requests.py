"""Small requests that could turn into gigabytes, with dogear's memory capped, and metadata that is not UTF-8."""

import http.client
from contextlib import closing

import pytest

from harness.admin import Admin
from harness.groups import Group, Member, committing, error_codes
from harness.lab import Lab
from harness.sides import Sides
from harness.waiting import until, until_equal

UNKNOWN_SERVER_ERROR = -1


@pytest.mark.release_build
@pytest.mark.parametrize("repeats", [30_000, pytest.param(300_000, marks=pytest.mark.full)])
def test_repeats_cost_little_though_the_brokers_take_any_size(kafka, configure, repeats):
    dogear = configure(kafka.bootstrap, config="coordinator.message.max.bytes = 2000000000", mirror="off", threads=1)
    dogear.wrapper = ["prlimit", f"--data={384 << 20}"]
    with closing(Lab(kafka, dogear.start())) as lab:
        topic, group = lab.topic(), Group(lab)
        long = Group(lab, group_id=lab.name("group").ljust(30_000, "g"))
        assert set(error_codes(long.commit(*[committing(topic, {0: 1})] * 40_000))) == {UNKNOWN_SERVER_ERROR}

        rewind = committing(topic, {0: 1})
        rewind["Partitions"] *= repeats
        assert error_codes(group.commit(committing(topic, {0: 9}, "m" * 4000))) == [0]
        assert set(error_codes(group.commit(rewind))) == {0}
        assert error_codes(group.commit(committing(topic, {0: 9, 1: 9}, "m" * 4000))) == [0, 0]
        assert set(error_codes(group.delete_offsets({topic: [0] * repeats}))) == {0}

        dogear.crash_and_restart()
        assert Group(lab, group_id=group.id).offsets() == {topic.name: {1: 9}}
        assert Group(lab, group_id=long.id).offsets() == {}


def test_replaced_metadata_is_the_same_on_both_sides(kafka, configure, direct):
    with closing(Lab(kafka, configure(kafka.bootstrap).start())) as lab:
        group = Sides(lab, direct, lab.name("group"), lab.topic())
        group.proxied.commit({0: 5}, b"<\xff\xfe>")
        assert group.proxied.rows()[0]["Metadata"] == "<\ufffd\ufffd>"
        until_equal(group.direct.rows, group.proxied.rows())


@pytest.mark.release_build
def test_naming_a_large_group_many_times_costs_little(kafka, configure):
    dogear = configure(kafka.bootstrap, config='limits.reply_bytes = "32MiB"', mirror="off")
    dogear.wrapper = ["prlimit", "--cpu=10"]
    with closing(Lab(kafka, dogear.start())) as lab:
        group = Group(lab)
        member = Member(group, "large", version=3)
        assert member.join(Protocols=[{"Name": "range", "Metadata": bytes(8 << 20)}])["ErrorCode"] == 0
        group.assign(member)
        with pytest.raises(ConnectionError):
            group.call("DescribeGroups", 5, Groups=[group.id] * 20_000)
        assert Group(lab, group_id=group.id).describe()["GroupState"] == "Stable"


def test_long_group_ids_count_against_the_metrics_and_an_export(kafka, configure):
    dogear = configure(kafka.bootstrap, mirror="off", metrics_series=2000, lag_interval_ms=100).start()
    with closing(Lab(kafka, dogear)) as lab:
        topic = lab.topic(partitions=30)
        for _ in range(70):
            group = Group(lab, group_id=lab.name("group").ljust(32_767, "g"))
            assert set(error_codes(group.commit(committing(topic, dict.fromkeys(range(30), 0))))) == {0}

    def scrape():
        with closing(http.client.HTTPConnection(*dogear.http, timeout=60)) as connection:
            connection.request("GET", "/metrics")
            text = connection.getresponse().read()
            return b"gggg" in text and text

    assert len(until(scrape, "the groups' series")) < 1 << 20
    assert "long group ids" in Admin(dogear).refused("offsets", "export")
    assert len(Admin(dogear).do("offsets", "export", group.id, "--csv").splitlines()) == 30
