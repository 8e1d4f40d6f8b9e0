"""Runs the commands of docs/tutorial.md, and compares what they print with the page."""

import os
import re
import subprocess

from harness.dogear import CHECKOUT, binary


def pattern_for(shown):
    """A line of dots stands for any lines. Columns may have any width, and the lag's age and status depend on time."""
    lines = [
        r"(?:.*\n)*" if line == "..." else " +".join(map(re.escape, line.split())) + r" *\n"
        for line in shown.splitlines()
    ]
    return "".join(lines).replace(r"23s +\- +STOP", r".+ (?:OK|STOP)")


def test_the_tutorial_prints_what_it_shows(dogear, lab, tmp_path):
    page = (CHECKOUT / "docs/tutorial.md").read_text()
    session = "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    names = {"127.0.0.1:9092": dogear.bootstrap, "orders": lab.name("orders"), "billing": lab.name("billing")}
    for theirs, ours in names.items():
        session = session.replace(theirs, ours)
    (tmp_path / "dogear").symlink_to(binary())
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "DOGEAR_HTTP": str(dogear.http)}

    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE)
    assert len(steps) == page.count("\n$ ") > 0
    for command, shown in steps:
        done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True, timeout=90)
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        assert re.fullmatch(pattern_for(shown), done.stdout), f"{command}\n{done.stdout}"
