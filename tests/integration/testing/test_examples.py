"""The examples, run as a user would run them, and the manual's excerpts of them."""

import os
import re
import shutil
import subprocess
import sys
import textwrap

import pytest

from harness import jars
from harness.dogear import CHECKOUT, binary

EXAMPLES = CHECKOUT / "examples"
IN_A_ROW = pytest.mark.parametrize("runs", [1, pytest.param(20, marks=pytest.mark.full)])


@pytest.fixture
def run(kafka, tmp_path):
    """Runs a command in a copy of the examples, away from the checkout, and gives its output."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    own = {"KAFKA": kafka.bootstrap, "DOGEAR": str(binary()), "PYTHONPATH": ""}
    own["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dorg.slf4j.simpleLogger.defaultLogLevel=warn"

    def run(folder, *command):
        options = {"cwd": tmp_path / folder, "env": os.environ | own, "timeout": 300}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@IN_A_ROW
def test_the_python_example(run, runs):
    for _ in range(runs):
        assert "3 passed" in run("python", sys.executable, "-m", "pytest")


@IN_A_ROW
def test_the_java_example(run, runs):
    class_path = ":".join([".", *map(str, jars.libs().glob("kafka-clients-*")), *map(str, jars.libs().glob("slf4j-*"))])
    run("java", "javac", "-cp", class_path, "CrashTest.java")
    for _ in range(runs):
        printed = run("java", "java", "-cp", class_path, "CrashTest")
        assert printed.splitlines() == ["at-most-once: abcef", "at-least-once: abccdef", "exactly-once: abcdef"]


def sources():
    return {path: path.read_text() for pattern in ("*/*.py", "*/*.java") for path in EXAMPLES.glob(pattern)}


def test_no_example_sleeps():
    assert sources()
    assert not [path for path, text in sources().items() if "sleep" in text.lower()]


def test_the_manuals_excerpts_are_in_the_examples():
    excerpts = re.findall(r"```(python|java)\n(.*?)```", (CHECKOUT / "docs/testing.md").read_text(), re.S)
    assert {language for language, _ in excerpts} == {"python", "java"}
    for _, excerpt in excerpts:
        forms = (excerpt, textwrap.indent(excerpt, "  "))
        assert any(form in text for text in sources().values() for form in forms), excerpt
