"""The manual's commands for the examples, each with and without its bug."""

import re
import shlex
import shutil
import sys

import pytest

from harness import jars
from harness.dogear import CHECKOUT

FULL = pytest.mark.full
pytestmark = pytest.mark.xdist_group("verify-examples")  # Their topics have fixed names.


def command_for(example):
    manual = (CHECKOUT / "docs/guides/verify.md").read_text().replace("\\\n", "")
    [line] = re.findall(rf"^dogear verify --upstream \S+ (.*{example}.*)$", manual, re.M)
    programs = {"python3": [sys.executable], "java": ["java", *jars.QUICK_START, "-cp", f"{jars.libs()}/*"]}
    return [part for word in shlex.split(line) for part in programs.get(word, [word])]


@pytest.fixture(autouse=True)
def examples(verify):
    shutil.copytree(CHECKOUT / "examples/verify", verify.folder, dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("example", "step", "promise"),
    [
        ("stock.py", "kill-before-commit", "nothing_twice"),
        ("Shipping.java", "kill-after-commit", "nothing_lost"),
        pytest.param("billing.py", "fail-write", "nothing_lost", marks=FULL),
    ],
)
def test_a_careless_example_is_convicted(verify, example, step, promise):
    verdict = verify.verdict("--step", step, *command_for(example), "--careless")
    assert verdict["promise"] == promise, verdict


@FULL
@pytest.mark.parametrize("example", ["billing.py", "stock.py", "Shipping.java"])
def test_each_example_passes(verify, example):
    verdict = verify.verdict(*command_for(example))
    assert verdict["outcome"] == "passed", verdict
