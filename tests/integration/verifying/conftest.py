"""Runs of `dogear verify` against the tests' broker."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from harness.dogear import binary

SERVICE = [sys.executable, Path(__file__).with_name("service.py")]


class Verify:
    def __init__(self, kafka, lab, folder):
        self.bootstrap, self.folder = kafka.bootstrap, folder
        self.group, self.input, self.output = lab.name("group"), lab.name("in"), lab.name("out")
        self.names = ["--group", self.group, "--input-topic", self.input]

    def service(self, *traits):
        return [*SERVICE, self.group, self.input, self.output, *traits]

    def command(self, *words):
        return [str(one) for one in (binary(), "verify", "--upstream", self.bootstrap, "--logs", self.folder, *words)]

    def run(self, *words):
        return subprocess.run(self.command(*words), capture_output=True, text=True, timeout=400, cwd=self.folder)

    def verdict(self, *words):
        done = self.run("--json", *words)
        verdict = json.loads(done.stdout or "null")
        assert verdict, done.stderr
        assert done.returncode == ["passed", "failed", "cannot_tell"].index(verdict["outcome"])
        return verdict

    def judge(self, traits, *options):
        """The verdict on the tests' own service."""
        return self.verdict(*self.names, "--output-topic", self.output, *options, "--", *self.service(*traits.split()))


@pytest.fixture
def verify(kafka, direct, tmp_path):
    return Verify(kafka, direct, tmp_path)
