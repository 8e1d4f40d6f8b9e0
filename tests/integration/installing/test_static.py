"""The static binary that scripts/package leaves, alone and in its image."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from harness import dogear as product
from harness.groups import Group, committing
from harness.lab import Lab
from harness.waiting import until

pytestmark = [pytest.mark.full, pytest.mark.release_build]

PACKAGE = product.CHECKOUT / "build/package"


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def static():
    output(product.CHECKOUT / "scripts/package")
    return PACKAGE / "dogear"


@pytest.fixture
def alone(static, tmp_path):
    """The command that runs it in `tmp_path` as its root."""
    shutil.copy(static, tmp_path)
    return ["unshare", "--map-root-user", "--root", tmp_path, "/dogear"]


@pytest.fixture
def podman(static):
    """Podman with a store of its own, which has the image `dogear`."""
    home = Path(tempfile.mkdtemp(prefix="dogear-image-"))  # Podman refuses a path as long as pytest's.
    store = ["--root", home / "store", "--runroot", home / "run", "--storage-driver", "vfs"]
    source = ["--file", product.CHECKOUT / "deploy/Dockerfile", "--build-context", f"package={PACKAGE}"]
    output("buildah", *store, "build", "--pull-never", "--tag", "dogear", *source, product.CHECKOUT / "deploy")

    def run(*words):
        return output("podman", *store, "--tmpdir", home / "tmp", "--runtime", "runc", *words)

    yield run
    run("rm", "--all", "--force")
    shutil.rmtree(home, ignore_errors=True)


def test_it_needs_no_library(static, alone):
    assert all(word in output("file", static) for word in ("static-pie linked", ", stripped"))
    assert "NEEDED" not in output("readelf", "--dynamic", static)
    assert output(*alone, "--version") == product.run("--version").stdout


def test_it_does_the_main_job_in_an_empty_root_with_dns_tls_scram_and_oidc(static):
    environment = {key: value for key, value in os.environ.items() if not key.upper().endswith("_PROXY")}
    environment = {key: value for key, value in environment.items() if not key.startswith("SSL_CERT_")}
    environment |= {"DOGEAR": str(static), "PYTHONPATH": str(product.CHECKOUT / "tests")}
    job = Path(__file__).with_name("in_empty_root.py")
    output("unshare", "--map-root-user", "--net", sys.executable, job, env=environment, timeout=600)


def test_it_says_that_its_own_client_lacks_kerberos(alone, upstream):
    kerberos = ["-X", "security.protocol=SASL_PLAINTEXT", "-X", "sasl.mechanism=GSSAPI"]
    done = subprocess.run(
        [*alone, "config", "check", "--upstream", upstream, *kerberos], capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "No provider for SASL mechanism GSSAPI" in done.stdout + done.stderr


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_it_reads_utf_16_without_the_c_librarys_modules(alone, tmp_path, lab, dogear, encoding):
    group, topic = Group(lab), lab.topic()
    group.commit(committing(topic, {0: 0}))
    exported = json.loads(output(*alone, "offsets", "export", group.id, "--json", "--http", str(dogear.http)))
    text = "\ufeff" + json.dumps(exported, ensure_ascii=False).replace(group.id, copy := lab.name("é書😀"))
    (tmp_path / "offsets").write_bytes(text.encode(encoding))
    output(*alone, "offsets", "import", "/offsets", "--execute", "--http", str(dogear.http))
    assert Group(lab, group_id=copy).offsets() == {topic.name: {0: 0}}


def test_the_image_does_the_main_job_without_privileges_and_keeps_its_volume(podman, kafka, direct, configure):
    front = configure(kafka.bootstrap, mirror="off", data_dir="/var/lib/dogear/data")  # For its ports and arguments.
    confined = ["--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--volume=data:/var/lib/dogear"]
    # These need the least of the machine, which may itself be a container.
    plain = ["--network=host", "--ulimit=nofile=4096", "--ulimit=nproc=1024"]

    def start():
        container = podman("run", "--detach", "--pull=never", *confined, *plain, "dogear", *front.arguments()).strip()
        until(lambda: front.status("/readyz") == 200, "the container's /readyz")
        return container

    first = start()
    with closing(Lab(kafka, front)) as lab:
        group, topic = Group(lab), lab.topic()
        group.commit(committing(topic, {0: 5}))
        podman("rm", "--force", "--time=0", first)
        second = start()
        assert Group(lab, group_id=group.id).offsets() == {topic.name: {0: 5}}
    assert Group(direct, group_id=group.id).offsets() == {}
    assert group.id in podman("exec", second, "dogear", "groups", "list", "--http", str(front.http))
    assert podman("top", second, "user").split() == ["USER", "dogear"]
    podman("stop", second)
    assert podman("wait", second) == "0\n"
