"""Flags, the configuration file, and the one line that explains a refusal to start."""

import re
import socket
from contextlib import closing

import pytest

from harness import dogear as product
from harness import system
from harness.fake_broker import FakeBroker
from harness.groups import Group, Member, committing, error_codes
from harness.kafka import Kafka
from harness.lab import Lab
from harness.partitions import addresses
from harness.system import HOST
from harness.wire import Address, Connection


def refusal(*arguments):
    """The only line that a refused command prints."""
    done = product.run(*arguments)
    assert done.returncode > 0, done
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1), done.stderr
    return done.stderr


def offsets_after_start(kafka, dogear, group):
    with closing(Lab(kafka, dogear.start())) as lab:
        return Group(lab, group_id=group).offsets()


def test_help_lists_the_commands_and_flags():
    top, serve = product.run("--help"), product.run("serve", "--help")
    assert (top.returncode, serve.returncode) == (0, 0)
    assert "serve" in top.stdout
    flags = {"--upstream", "--listen", "--advertise", "--http", "--data-dir", "--config", "--mirror", "-X"}
    assert flags <= set(re.findall(r"-[\w-]+", serve.stdout))


def test_version_is_the_projects():
    [version] = re.findall(r"project\(dogear VERSION (\S+)", (product.CHECKOUT / "CMakeLists.txt").read_text())
    done = product.run("--version")
    assert done.returncode == 0
    assert version in done.stdout


def test_an_unknown_command_is_named():
    assert "srve" in refusal("srve")


def test_an_upstream_is_required(kafka, configure):
    dogear = configure(kafka.bootstrap)
    del dogear.flags["upstream"]
    assert "upstream" in refusal(*dogear.arguments())


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("upsteam", "x", "--upsteam"),
        ("upstream", "127.0.0.1:port", "upstream"),
        ("listen", "127.0.0.1:70000", "listen"),
        ("http", "127.0.0.1:-1", "http"),
        ("mirror", "maybe", "mirror"),
    ],
)
def test_a_wrong_flag_is_named(kafka, configure, flag, value, cause):
    dogear = configure(kafka.bootstrap)
    dogear.flags[flag] = value
    assert cause in refusal(*dogear.arguments())


@pytest.mark.parametrize(("setting", "cause"), [("no.such.property=1", "no.such.property"), ("no-equals-sign", "-X")])
def test_a_wrong_client_property_is_named(kafka, configure, setting, cause):
    assert cause in refusal(*configure(kafka.bootstrap).arguments(), "-X", setting)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('upsteam = "x"', "upsteam"),
        ("[storage]\npartitons = 3", "partitons"),
        ("[storrage]\npartitions = 3", "storrage"),
        ('[coordinator]\n"group.max.sise" = 3', "group.max.sise"),
        ('[client]\n"no.such.property" = "1"', "no.such.property"),
        ('threads = "many"', "threads"),
        ("threads = -1", "threads"),
        ('mirror = "maybe"', "mirror"),
        ("[storage]\npartitions = 0", "partitions"),
        ('[coordinator]\n"group.max.size" = "big"', "group.max.size"),
        ("[broker_ports]\n1 = 70000", "broker_ports"),
        ("[broker_ports]\nfirst = 9000", "broker_ports"),
        ("this is not TOML", "dogear.toml"),
    ],
)
def test_a_wrong_key_or_value_in_the_file_is_named(kafka, configure, config, cause):
    assert cause in refusal(*configure(kafka.bootstrap, config=config).arguments())


def test_a_missing_file_is_named(kafka, configure):
    assert "absent.toml" in refusal(*configure(kafka.bootstrap).arguments(), "--config", "absent.toml")


@pytest.mark.parametrize("which", ["bootstrap", "broker", "http"])
def test_a_taken_port_is_named(kafka, configure, which):
    dogear = configure(kafka.bootstrap)
    address = {"bootstrap": dogear.address(), "broker": dogear.address(1), "http": dogear.http}[which]
    with socket.create_server(address):
        line = refusal(*dogear.arguments())
    assert str(address.port) in line
    assert "in use" in line


def test_a_data_folder_that_another_dogear_holds_is_refused(kafka, configure, dogear, lab):
    line = refusal(*configure(kafka.bootstrap, data_dir=dogear.data).arguments())
    assert str(dogear.data) in line
    assert re.search("lock|in use", line)
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 1}))
    assert group.offsets() == {topic.name: {0: 1}}


def test_an_unwritable_data_folder_is_refused(kafka, configure, tmp_path):
    (tmp_path / "file").touch()  # Root may write anywhere, but not below a regular file.
    line = refusal(*configure(kafka.bootstrap, data_dir=tmp_path / "file/data").arguments())
    assert str(tmp_path / "file") in line
    assert re.search("not a (folder|directory)", line, re.IGNORECASE)


def test_the_data_folder_of_another_cluster_is_refused(kafka, dogear):
    dogear.stop()
    with Kafka() as other:
        dogear.flags["upstream"] = other.bootstrap
        line = refusal(*dogear.arguments())
    assert kafka.cluster_id in line
    assert other.cluster_id in line


def test_a_changed_partition_count_is_refused_and_harms_nothing(kafka, dogear, lab):
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 5}))
    dogear.stop()
    dogear.config = "[storage]\npartitions = 7"
    line = refusal(*dogear.arguments())
    assert "partition" in line
    assert {"7", "50"} <= set(re.findall(r"\b\d+\b", line))
    dogear.config = None
    assert offsets_after_start(kafka, dogear, group.id) == {topic.name: {0: 5}}


def test_a_broker_that_is_too_old_is_refused_for_what_it_lacks(configure):
    with FakeBroker(Metadata=11) as broker:
        line = refusal(*configure(str(broker.address)).arguments())
    assert "Metadata" in line
    assert "3.1" in line


@pytest.mark.full
def test_kafka_2_8_is_refused(configure):
    with Kafka(release="2.8.2") as old:
        assert "Metadata" in refusal(*configure(old.bootstrap).arguments())


@pytest.mark.full
def test_kafka_3_1_is_served(configure):
    with Kafka(release="3.1.2") as oldest, closing(Lab(oldest, configure(oldest.bootstrap).start())) as lab:
        group, topic = Group(lab), lab.topic()
        group.form(ada := Member(group, "ada", version=7))
        assert error_codes(ada.commit(committing(topic, {0: 5}), version=8)) == [0]
        assert group.fetch(None, 7)["Topics"][0]["Partitions"][0]["CommittedOffset"] == 5


@pytest.mark.parametrize(("upstream", "mirror"), [('"{}"', "false"), ('["{}"]', '"off"')])
def test_the_file_can_say_everything(kafka, configure, direct, upstream, mirror):
    dogear = configure(kafka.bootstrap)
    dogear.flags = {}
    dogear.config = f"""
        upstream = {upstream.format(kafka.bootstrap)}
        listen = "{dogear.bootstrap}"
        advertise = "localhost"
        http = "{dogear.http}"
        data_dir = "{dogear.data}"
        mirror = {mirror}
        threads = 1
        [client]
        "client.id" = "from-the-file"
        [storage]
        partitions = 3
    """
    with closing(Lab(kafka, dogear.start())) as lab:
        assert addresses(lab) == {1: ("localhost", dogear.address(1).port)}
        group, topic = Group(lab), lab.topic()
        group.commit(committing(topic, {0: 5}))
    assert dogear.stop() == 0
    assert any(dogear.data.iterdir())
    assert Group(direct, group_id=group.id).offsets() == {}
    assert offsets_after_start(kafka, dogear, group.id) == {topic.name: {0: 5}}


def test_flags_override_the_file(kafka, configure, tmp_path):
    unused = Address(HOST, system.free_ports(3))
    config = f'upstream = "{unused}"\nlisten = "{unused}"\nhttp = "{unused}"\ndata_dir = "{tmp_path}/unused"'
    dogear = configure(kafka.bootstrap, config=config).start()
    with closing(Lab(kafka, dogear)) as lab:
        assert addresses(lab) == {1: dogear.address(1)}
    with pytest.raises(ConnectionRefusedError):
        Connection(unused)
    assert not (tmp_path / "unused").exists()
