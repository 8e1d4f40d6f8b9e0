"""The main job, with dogear unpacked from its Debian package, installed by CMake, or built from a clone."""

import re
import subprocess
from contextlib import closing

import pytest

from harness import dogear as product
from harness.groups import Group, committing
from harness.lab import Lab

pytestmark = [pytest.mark.full, pytest.mark.release_build]


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    output("cpack", "--config", product.binary().with_name("CPackConfig.cmake"), "-B", folder)
    [made] = folder.glob("dogear_*.deb")
    return made


@pytest.fixture(scope="module")
def root(package):
    """The package's files, with its control files in DEBIAN."""
    output("dpkg-deb", "--raw-extract", package, package.parent / "root")
    return package.parent / "root"


@pytest.fixture
def main_job(kafka, direct, configure, monkeypatch):
    def run(binary, config=None):
        monkeypatch.setenv("DOGEAR", str(binary))
        dogear = configure(kafka.bootstrap, config=config, mirror="off").start()
        with closing(Lab(kafka, dogear)) as lab:
            group, topic = Group(lab), lab.topic()
            group.commit(committing(topic, {0: 5}))
            dogear.crash_and_restart()
            assert Group(lab, group_id=group.id).offsets() == {topic.name: {0: 5}}
        assert Group(direct, group_id=group.id).offsets() == {}
        assert (dogear.status("/"), dogear.stop()) == (200, 0)

    return run


def test_the_packaged_dogear_does_the_main_job_with_the_packaged_settings(root, main_job):
    main_job(root / "usr/bin/dogear", (root / "etc/dogear/dogear.toml").read_text())


def test_it_is_stripped_and_depends_on_the_owner_of_each_library(package, root):
    assert ", stripped" in output("file", root / "usr/bin/dogear")
    depends = {one.split()[0] for one in output("dpkg-deb", "--field", package, "Depends").split(",")}
    libraries = re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "--dynamic", root / "usr/bin/dogear"))
    assert libraries
    providers = output("dpkg-query", "--show", "--showformat", "${Package} ${Provides}\n").replace(",", "")
    needed = [names[0] for names in map(str.split, providers.splitlines()) if depends & set(names)]
    machine = output("dpkg", "--print-architecture").strip()
    files = output(
        "dpkg-query", "--listfiles", *(f"{one}:{machine}" for one in needed if one.startswith(("lib", "zlib")))
    )
    assert set(libraries) - {line.rpartition("/")[2] for line in files.splitlines()} == set()


def test_it_is_described_without_a_placeholder(package):
    assert ".invalid" not in output("dpkg-deb", "--field", package)
    assert "bootstrap address" in output("dpkg-deb", "--field", package, "Description")


def test_its_files_are_in_their_places(package, root):
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/dogear/dogear.toml\n"
    assert {one.name for one in (root / "DEBIAN").iterdir()} >= {"postinst", "prerm", "postrm", "md5sums"}
    assert {one.name for one in root.iterdir()} == {"DEBIAN", "etc", "usr"}
    assert {line.split()[1] for line in output("dpkg-deb", "--contents", package).splitlines()} == {"root/root"}
    for name in ("dogear/alerts.yml", "doc/dogear/copyright", "doc/dogear/docs/guides/operations.md"):
        assert (root / "usr/share" / name).stat().st_size > 0
    assert "_dogear" in (root / "usr/share/bash-completion/completions/dogear").read_text()


def test_the_man_page_renders_without_warnings(root):
    command = ["man", "--warnings", "--local-file", root / "usr/share/man/man1/dogear.1.gz"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "dogear config check" in done.stdout


def test_systemd_accepts_the_unit_and_finds_it_hardened(root, tmp_path):
    unit = (root / "usr/lib/systemd/system/dogear.service").read_text()
    assert "ExecStart=/usr/bin/dogear serve" in unit
    (moved := tmp_path / "dogear.service").write_text(unit.replace("=/usr/bin/dogear", f"={root}/usr/bin/dogear"))
    assert output("systemd-analyze", "verify", "--man=no", moved) == ""
    output("systemd-analyze", "security", "--offline=yes", "--threshold=20", moved)


def test_cmake_installs_below_its_prefix(tmp_path, main_job):
    installed = output("cmake", "--install", product.binary().parent, "--prefix", tmp_path)
    assert all(path.startswith(str(tmp_path)) for path in re.findall(r"Installing: (.*)", installed))
    assert f"ExecStart={tmp_path}/bin/dogear" in (tmp_path / "lib/systemd/system/dogear.service").read_text()
    main_job(tmp_path / "bin/dogear")


def test_a_clone_builds_and_does_the_main_job(tmp_path, main_job):
    output("git", "clone", "--quiet", product.CHECKOUT.as_uri(), tmp_path / "clone")
    output(tmp_path / "clone/scripts/build")
    main_job(tmp_path / "clone/build/release/dogear")
