"""What `dogear verify` takes and gives: inputs, effects, reports, and no process left behind."""

import json
import os
import select
import shlex
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.waiting import until

ONE_STEP = "--step", "lose-commit-reply"


def test_a_failure_says_what_and_where_and_how_to_repeat_it(verify):
    reports = "--junit", "report.xml", "--json-file", "report.json"
    options = *verify.names, "--output-topic", verify.output, "--step", "fail-write", *reports
    secrets = "-X", "sasl.password=hunter2", "-Xsasl.oauthbearer.extensions=key=hunter2"
    done = verify.run(*options, *secrets, "--", *verify.service("ignores-errors"))
    verdict = json.loads((verify.folder / "report.json").read_text())
    assert (done.returncode, "1 of 1: a write fails" in done.stderr) == (1, True), done
    assert f'key "{verdict["key"]}", partition {verdict["partition"]}, offset {verdict["offset"]}' in done.stdout
    assert "takes a failed write for done" in done.stdout and "gets UNKNOWN_SERVER_ERROR" in done.stdout
    cases = ElementTree.parse(verify.folder / "report.xml").findall("testsuite/testcase")
    assert [[child.tag for child in one] for one in cases] == [[], ["failure"]]
    assert "hunter2" not in done.stdout + done.stderr + json.dumps(verdict)

    repeat = shlex.split(done.stdout.splitlines()[-1])
    again = subprocess.run(repeat, capture_output=True, text=True, cwd=verify.folder, timeout=120)
    assert (again.returncode, f"seed {verdict['seed']}:" in again.stderr) == (1, True)


@pytest.mark.parametrize("match", ["/order/n", pytest.param("header:dogear-id", marks=pytest.mark.full)])
def test_effects_are_matched_inside_records_made_from_a_sample(verify, match):
    (verify.folder / "sample").write_bytes('\ufeff{"n": 1, "à": 2}\r\n{"n": 2}\r\n'.encode("utf-16-le"))
    verdict = verify.judge("", *ONE_STEP, "--key", "same", "--sample", "sample", "--id-at", "/n", "--match", match)
    assert verdict["outcome"] == "passed", verdict


def test_without_effects_it_says_that_it_judges_commits_alone(verify):
    done = verify.run(*verify.names, *ONE_STEP, "--", *verify.service("commits-first"))
    assert (done.returncode, "Only commits were judged" in done.stdout) == (0, True), done


def test_it_cannot_tell_if_a_fault_never_fires(verify):
    direct = f's/producer = Producer(COMMON/& | {{"bootstrap.servers": "{verify.bootstrap}"}}/'
    python, source, *arguments = verify.service()
    (verify.folder / "direct.py").write_bytes(subprocess.check_output(["sed", direct, source]))
    options = *verify.names, "--output-topic", verify.output, "--step", "fail-write", "--patience", "5s"
    verdict = verify.verdict(*options, "--", python, "direct.py", *arguments)
    assert (verdict["outcome"], "never fired" in verdict["message"]) == ("cannot_tell", True), verdict


def test_what_keeps_it_from_starting_is_named(verify):
    (verify.folder / "empty").touch()
    (verify.folder / "fenced").write_text('```json\n{"id": 1}\n```\n')
    for words, cause in (
        (["--", "sh", "-c", "echo no database >&2; exit 3"], "no database"),
        (["--", "/no/such/program"], "/no/such/program"),
        (["--sample", "empty", "--", "true"], "it is empty"),
        (["--sample", "fenced", "--", "true"], "```json"),
        (["--step", "stall-write", "--", "true"], "needs --output-topic"),
        (["--step", "nonsense", "--", "true"], "is not one of"),
        (["--stdout-pattern", "(", "--", "true"], "--stdout-pattern"),
        (["--exactly-once", "--", "true"], "--exactly-once needs"),
        (["--id-at", "/missing", "--", "true"], "/missing"),
        ([], "needs the service's command"),
    ):
        done = verify.run(*verify.names, *words)
        assert (done.returncode, cause in done.stdout + done.stderr) == (2, True), (words, done)


def descendants(pid):
    children = [int(one) for file in Path(f"/proc/{pid}/task").glob("*/children") for one in file.read_text().split()]
    return [one for child in children for one in (child, *descendants(child))]


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_is_left_behind(verify, interruption):
    script = "trap '' INT TERM; sleep 600 & setsid sleep 600 & touch started; wait"
    with subprocess.Popen(verify.command(*verify.names, "--", "sh", "-c", script), cwd=verify.folder) as process:
        until((verify.folder / "started").exists, "the service")
        others = [os.pidfd_open(one) for one in descendants(process.pid)]
        process.send_signal(interruption)
    assert len(others) >= 4, "the instance, the shell and its children"
    assert all(select.select([one], [], [], 20)[0] for one in others)
    assert process.returncode == (-9 if interruption == signal.SIGKILL else 2)
