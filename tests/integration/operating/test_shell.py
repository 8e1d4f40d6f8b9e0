"""The command line's comforts: filters, watching, suggestions, help and completion."""

import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

from harness import dogear as product
from harness import system
from harness.waiting import until_equal


def test_lag_is_filtered_by_pattern_topic_and_status(behind, new_group, admin, lab):
    caught_up = new_group("quiet")
    caught_up.proxied.commit({0: 10})

    def shown(*words):
        return [one["group"] for one in json.loads(admin.do("groups", "lag", "--json", *words))["groups"]]

    until_equal(lambda: shown("--topic", behind.topic.name, "--status", "stall,STOP"), [behind.id])
    until_equal(lambda: shown("--topic", behind.topic.name, "--match", "quiet-*"), [caught_up.id])
    assert shown("--match", behind.id, "--topic", lab.name("other")) == []
    rows = re.findall(
        rf"^{behind.topic.name} +(\d)", admin.do("groups", "lag", behind.id, "--status", "STOP"), re.MULTILINE
    )
    assert rows == ["0", "1"]
    assert "is not OK, WARN" in admin.attempt("groups", "lag", "--status", "stuck").stderr


def test_watching_follows_the_lag_through_a_restart(behind, dogear):
    words = "groups", "lag", behind.id, "--watch", "--interval", "100ms", "--json", "--http", dogear.http
    with system.spawn(product.binary(), *words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as watcher:
        try:
            until_equal(lambda: json.loads(watcher.stdout.readline())["lag"], 9)
            dogear.crash_and_restart()
            behind.proxied.commit({0: 10})
            until_equal(lambda: json.loads(watcher.stdout.readline())["lag"], 3)
        finally:
            watcher.kill()


def test_the_timeline_ends_in_a_summary_of_the_chosen_time(group, admin, api):
    group.proxied.join("ada").leave()
    first = api.get(group.id, "timeline")["rebalances"]
    until_equal(lambda: admin.do("groups", "timeline", group.id, "--since", "50ms"), "No rebalances are recorded.\n")
    group.proxied.join("bob")
    assert re.search(rf"Rebalances +{len(first) + 1} since", admin.do("groups", "timeline", group.id, "--since", "1h"))
    since = str(first[-1]["began_ms"] + first[-1]["duration_ms"] + 1)
    assert re.search(
        r"Most caused by +client bob on \S+ \(1\)", admin.do("groups", "timeline", group.id, "--since", since)
    )


def test_a_mistyped_group_gets_a_suggestion(behind, admin):
    typed = behind.id.replace("group", "gruop")
    for words in ("groups lag", "groups describe", "groups pause", "groups history", "offsets undo", "offsets export"):
        assert f"did you mean {behind.id}?" in admin.refused(*words.split(), typed), words
    assert "did you mean" not in admin.refused("offsets", "undo", behind.id)


def test_the_environment_gives_the_address(behind, dogear, monkeypatch):
    monkeypatch.setenv("DOGEAR_HTTP", str(dogear.http))
    shown = product.run("offsets", "reset", behind.id, "--all-topics", "--to-latest").stdout
    assert "offsets apply" in shown
    assert "--http" not in shown


def test_help_is_a_command_too():
    for words in ([], ["groups"], ["offsets", "reset"]):
        assert product.run("help", *words).stdout == product.run(*words, "--help").stdout != ""
    assert "did you mean offsets?" in product.run("help", "ofsets").stderr


SHELLS = {
    "bash": (["bash", "--norc", "--noprofile", "-i"], "source <(dogear completion)"),
    "zsh": (["zsh", "-fi"], "bindkey -e; autoload compinit; compinit -uD; source <(dogear completion zsh)"),
}


def completed(shell, lines, folder):
    """The last word of each line, as the command would get it after the Tab key, in a real shell on a terminal."""
    command, set_up = SHELLS[shell]
    (folder / "dogear").symlink_to(product.binary())
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}", "TERM": "xterm", "HISTFILE": ""}
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment, cwd=folder, start_new_session=True
    ):
        os.close(theirs)
        keep = 'keep() { printf "%s\\n" "${@: -1}" >>words; }'
        typed = "".join(f"{line}\t\x01keep \n" for line in lines)
        os.write(ours, f"{set_up}\n{keep}\n{typed}exit\n".encode())
        with suppress(OSError):  # That is how a terminal ends.
            while os.read(ours, 4096):
                pass
    os.close(ours)
    return (folder / "words").read_text().splitlines()


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_commands_flags_and_group_names(shell, new_group, lab, dogear, tmp_path):
    start = lab.name("team")
    names = [f"{start}-plain", f"{start}:eu-west", f"{start}_$(touch made) 'x'"]
    for name in names:
        new_group(id=name).proxied.commit({0: 0})
    lag = f"dogear groups lag --http {dogear.http} {start}"
    lines = [
        "dogear gr",
        "dogear policy set x --foreign-commits ig",
        f"{lag}-",
        f"{lag}:e",
        f"{lag}_",
        f"{lag}-plain {start}-",
    ]
    assert completed(shell, lines, tmp_path) == ["groups", "ignore", *names, f"{start}-"]
    assert not (tmp_path / "made").exists()
