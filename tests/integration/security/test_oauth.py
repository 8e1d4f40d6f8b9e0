"""dogear's own client on a listener that takes only OAUTHBEARER, and ends each session with its token."""

import os
import signal
import time
from contextlib import ExitStack, closing

import pytest

from harness import dogear as product
from harness.deployment import Deployment
from harness.lab import Lab
from harness.sasl import log_in, password
from harness.secured import table
from harness.sides import Sides
from harness.token_server import TokenServer
from harness.waiting import until
from harness.wire import Connection

pytestmark = pytest.mark.cluster("secured")

LIFETIME = 6
WRONG = "not-the-client-secret"
UNSIGNED = {
    "security.protocol": "SASL_PLAINTEXT",
    "sasl.mechanism": "OAUTHBEARER",
    "enable.sasl.oauthbearer.unsecure.jwt": "true",
    "sasl.oauthbearer.config": f"principal=admin lifeSeconds={LIFETIME}",
}


@pytest.fixture
def provider():
    with TokenServer(LIFETIME) as server:
        yield server


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def upstream(kafka):
    return str(kafka.listeners["bearer"])


@pytest.mark.parametrize(
    ("storage", "method"),
    [
        ("replicated", "oidc"),
        pytest.param("local", "oidc", marks=pytest.mark.full),
        pytest.param("replicated", "unsigned", marks=pytest.mark.full),
    ],
)
def test_commits_and_the_mirror_outlast_tokens(kafka, direct, configure, cleanup, provider, upstream, storage, method):
    client = provider.credentials("admin") if method == "oidc" else UNSIGNED
    options = {"config": table("client", client | {"debug": "security,conf"}), "log_level": "debug"}
    if storage == "local":
        dogear = configure(upstream, **options).start()
    else:
        [dogear] = cleanup.enter_context(Deployment(kafka, 1, partitions=1, upstream=upstream, **options)).instances
    lab = cleanup.enter_context(closing(Lab(kafka, dogear)))
    lab.dial = lambda address: log_in(Connection(address), "admin", "OAUTHBEARER")
    group = Sides(lab, direct, lab.name("group"), direct.topic())
    group.mirror({0: 1})

    time.sleep(LIFETIME + 1)
    group.mirror({0: 2})
    assert dogear.status("/readyz") == 200

    if method == "oidc":
        before = provider.requests
        os.kill(dogear.pid, signal.SIGHUP)  # Replaces every handle.
        until(lambda: provider.requests > before, "another token")
        group.mirror({0: 3})
    assert "OAUTHBEARER" in dogear.log
    assert not [secret for secret in (password("admin"), *provider.issued) if secret in dogear.log]


def check(tmp_path, upstream, client, *flags):
    (file := tmp_path / "dogear.toml").write_text(table("client", client))
    done = product.run("config", "check", file, "--upstream", upstream, *flags)
    return done.returncode, done.stdout + done.stderr


def test_a_check_logs_in_and_shows_no_secret(tmp_path, provider, upstream):
    provider.lifetime = 600
    url = provider.url.replace("//", f"//admin:{password('admin')}@")
    client = provider.credentials("admin") | {"sasl.oauthbearer.token.endpoint.url": url}
    for flags in (["--offline"], []):
        status, output = check(tmp_path, upstream, client, *flags)
        assert status == 0, output
        assert bool(provider.requests) == (not flags)
        assert not [secret for secret in (password("admin"), *provider.issued) if secret in output]


def test_a_wrong_secret_is_named_as_the_cause_and_not_shown(tmp_path, configure, provider, upstream):
    client = provider.credentials("admin", WRONG)
    status, output = check(tmp_path, upstream, client)
    assert status == 4, output
    assert "OAUTHBEARER token" in output and "invalid_client" in output and WRONG not in output

    dogear = configure(upstream, config=table("client", client), log_level="debug")
    dogear.launch()
    until(lambda: [one for one in dogear.log.splitlines() if "own client" in one and "invalid_client" in one], "a line")
    assert dogear.status("/readyz") == 503
    assert WRONG not in dogear.log
