"""Fixtures for `dogear config check`."""

import json

import pytest

from harness import dogear as product


class Checked:
    def __init__(self, done):
        self.status, self.output, self.complaint = done.returncode, done.stdout, done.stderr
        report = json.loads(done.stdout)
        self.settings = {key: (one["value"], one["source"], one["place"]) for key, one in report["settings"].items()}
        self.values = {key: one["value"] for key, one in report["settings"].items()}
        self.results = {one["check"]: one["result"] for one in report["checks"]}
        self.details = {one["check"]: one["detail"] for one in report["checks"]}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "dogear.toml"


@pytest.fixture
def check(file):
    """Checks a file with that text. It tries a cluster only if one is given."""

    def run(text="", *flags, upstream=None):
        file.write_text(text)
        where = ["--upstream", upstream] if upstream else ["--upstream", "127.0.0.1:1", "--offline"]
        return Checked(product.run("config", "check", file, "--json", *where, *flags))

    return run
