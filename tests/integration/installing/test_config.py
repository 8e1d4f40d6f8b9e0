"""Settings: where they come from, their units, secrets, and slips of the hand."""

import re
import subprocess

import pytest

from harness import dogear as product
from harness.certificates import Authority

EXAMPLE = product.CHECKOUT / "deploy/dogear.toml"
SECRET = "correct-horse-battery-staple"
MASK = "********"


def test_each_setting_names_its_source(check, file, monkeypatch):
    monkeypatch.setenv("DOGEAR_HTTP_TOKEN", SECRET)
    checked = check('\nthreads = 3\nlisten = "127.0.0.1:1000"\n[limits]\nmembers = 7', "--listen", "127.0.0.1:2000")
    assert checked.status == 0
    assert checked.settings["threads"] == ("3", "file", f"{file}:2")
    assert checked.settings["limits.members"] == ("7", "file", f"{file}:5")
    assert checked.settings["listen"] == ("127.0.0.1:2000", "flag", "--listen")
    assert checked.settings["advertise"] == ("127.0.0.1:2000", "default", "")
    assert checked.settings["http_token"] == (MASK, "environment", "DOGEAR_HTTP_TOKEN")
    assert check("", "--ephemeral").settings["mirror"] == ("off", "implied", "by ephemeral")

    file.write_text("threads = 3")
    table = product.run("config", "check", "--config", file, "--upstream", "127.0.0.1:1", "--offline").stdout
    assert re.search(rf"^threads +3 +file {file}:1$", table, re.MULTILINE)
    assert SECRET not in table


@pytest.mark.parametrize(
    ("key", "spellings", "value"),
    [
        ("lag_interval_ms", ["90000", '"90000"', '"90s"', '"1m30s"', '"1.5m"', '"PT1M30S"'], "1m 30s"),
        ("history_days", ["2", '"2d"', '"48h"'], "2d"),
        ("history_days", ['"12h"'], "12h"),
        ("history_bytes", ["67108864", '"64MiB"', '"64 mib"', '"0.0625GiB"'], "64MiB"),
        ("limits.request_bytes_before_login", ["1500000", '"1.5MB"'], "1500kB"),
        ("limits.frame_seconds", ["300", '"5m"'], "5m"),
        ("coordinator.offsets.retention.minutes", ["2880", '"2d"'], "2880"),
        ("coordinator.offset.metadata.max.bytes", ["2048", '"2KiB"'], "2048"),
        ("client.socket.timeout.ms", ["20000", '"20s"'], "20000"),
    ],
)
def test_amounts_take_units_and_bare_numbers(check, key, spellings, value):
    assert [check(f"{key} = {one}").values[key] for one in spellings] == [value] * len(spellings)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('history_bytes = "64M"', "64MiB"),
        ('history_bytes = "30s"', "not a size"),
        ('history_bytes = "99999999999TiB"', "not a size"),
        ('lag_interval_ms = "1MiB"', "not a duration"),
        ('lag_interval_ms = "2h"', "from 50ms to 1h"),
        ('limits.frame_seconds = "1500ms"', "whole number of seconds"),
        ('threads = "4s"', "whole number"),
        ('client.sasl.password_env = "DOGEAR_TEST_UNSET"', "DOGEAR_TEST_UNSET"),
        ('client.sasl.password_file = "absent"', "cannot read absent"),
        ("client.sasl.password = topsecret", ":1:"),
        ('upsteam = "x"', "did you mean upstream?"),
        ('data-dir = "x"', "did you mean data_dir?"),
        ("partitions = 3", "did you mean storage.partitions?"),
        ("limits.conections = 3", "did you mean limits.connections?"),
        ("coordinator.group.max.sise = 3", "did you mean coordinator.group.max.size?"),
        ('clinet.client.id = "x"', "did you mean client.client.id?"),
        ('client.sasl.pasword = "topsecret"', "did you mean sasl.password?"),
        ("limits.threads = 3", "above the first [table]"),
        ("zebra = 3", "lists them"),
    ],
)
def test_a_wrong_line_is_named_with_its_cure(check, file, line, cause):
    checked = check(line)
    assert (checked.status, checked.results) == (2, {"settings": "failed"})
    [complaint] = checked.complaint.splitlines()
    assert cause in complaint
    assert f"{file}:1" in complaint
    assert "top" not in complaint.replace(str(file), "")


@pytest.mark.parametrize(
    ("words", "suggestion"),
    [
        ("srve", "did you mean serve?"),
        ("groups lsit", "did you mean list?"),
        ("offsets reset billing --to-erliest", "did you mean --to-earliest?"),
        ("groups describe --jsno", "did you mean --json?"),
        ("serve --data_dir=topsecret", "did you mean --data-dir?"),
        ("zebra", "--help lists them"),
    ],
)
def test_a_misspelt_word_gets_a_suggestion(words, suggestion):
    done = product.run(*words.split())
    assert done.returncode == 2
    assert done.stderr.endswith(suggestion + "\n")
    assert "topsecret" not in done.stderr


def test_secrets_are_masked_wherever_they_come_from(check, tmp_path, monkeypatch):
    (kept := tmp_path / "secret").write_text(SECRET + "\n")
    monkeypatch.setenv("NAME", SECRET)
    text = f"""
        storage = "replicated"
        peer = "127.0.0.1:2"
        peer_secret_file = "{kept}"
        peer_secret_previous_file = "{kept}"
        http_token_file = "{kept}"
        key_password_file = "{kept}"
        client.sasl.password = "{SECRET}"
        client.sasl.username_env = "NAME"
    """
    checked = check(text, "-X", f"ssl.key.password_file={kept}", "-X", "debug=conf", "--log-level", "debug")
    assert checked.status == 0
    for key in ("peer_secret", "peer_secret_previous", "http_token", "key_password", "client.ssl.key.password"):
        assert checked.settings[key] == (MASK, "file", str(kept))
    assert checked.settings["client.sasl.username"] == (MASK, "environment", "NAME")
    assert checked.values["client.sasl.password"] == MASK
    assert SECRET not in checked.output + checked.complaint


@pytest.mark.parametrize(
    ("saved", "status"),
    [(SECRET.encode(), 0), (f"\ufeff{SECRET} \r\n\r\n".encode(), 0), (b"wrong", 2), (SECRET.encode("utf-16"), 2)],
    ids=["bare", "windows", "wrong", "utf-16"],
)
def test_an_encrypted_key_opens_with_its_password(check, tmp_path, saved, status):
    chain, plain = Authority(tmp_path, "lab").issue("dogear")
    key, password = tmp_path / "locked.key", tmp_path / "password"
    subprocess.run(["openssl", "pkey", "-in", plain, "-out", key, "-aes128", "-passout", f"pass:{SECRET}"], check=True)
    password.write_bytes(saved)
    own = f'client.ssl.certificate.location = "{chain}"\nclient.ssl.key.location = "{key}"\nupstream_tls = true'
    flags = ["--tls-certificate", chain, "--tls-key", key]
    assert str(key) in check(own, *flags).complaint
    assert check(own, *flags, "--key-password-file", password).status == status


def test_the_example_is_accepted_has_every_setting_and_shows_true_defaults(check):
    text = EXAMPLE.read_text()
    assert product.run("config", "check", EXAMPLE, "--offline").returncode == 0
    as_shipped = check(text)
    with_defaults = check(re.sub(r"^#(?=\w)(?!.*# e\.g\.)", "", text, flags=re.MULTILINE))
    assert with_defaults.values == as_shipped.values

    keys, table = set(), ""
    for header, key in re.findall(r"^\[(\w+)\]|^#?([\w.]+) =", text, re.MULTILINE):
        table = f"{header}." if header else table
        keys.add(table + key)
    secrets = {"http_token", "peer_secret", "peer_secret_previous", "key_password"}
    assert {key for key in as_shipped.values if not key.startswith("client.")} - secrets - keys == set()
    # Every key is known, or the complaint would be of that.
    everything = check(re.sub(r"^#(?=\w)(?!.*_file)", "", text, flags=re.MULTILINE))
    assert "disagree about TLS" in everything.complaint


def test_the_compose_file_has_valid_arguments_and_publishes_its_brokers_port(check, monkeypatch):
    compose = (product.CHECKOUT / "deploy/compose.yml").read_text()
    monkeypatch.setenv("DOGEAR_HTTP_TOKEN", SECRET)
    checked = check("", *re.findall(r"^ +- (--\S+)$", compose, re.MULTILINE))
    assert checked.status == 0
    [node] = re.findall(r"KAFKA_NODE_ID: (\d+)", compose)
    listen, http = (int(checked.values[key].rpartition(":")[2]) for key in ("listen", "http"))
    assert set(map(int, re.findall(r"127\.0\.0\.1:(\d+):\1", compose))) == {listen, listen + 1 + int(node), http}
