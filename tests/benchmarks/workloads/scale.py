"""How dogear's costs grow, and what disturbs its commits. These have no peer."""

import json
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks import load
from benchmarks.setting import Figures, Setting, commit, commit_alike, committers, offsets_of
from benchmarks.workloads.relay import fetch_of
from harness import system
from harness.dogear import Dogear
from harness.lab import Lab
from harness.waiting import until


def _dogear(lab: Lab) -> Dogear:
    assert isinstance(lab.front, Dogear)
    return lab.front


def _metrics(dogear: Dogear) -> str:
    with urllib.request.urlopen(f"http://{dogear.http}/metrics") as response:
        return str(response.read().decode())


def _mirror_has_caught_up(dogear: Dogear) -> bool:
    time.sleep(1)  # Each look visits every group.
    with urllib.request.urlopen(f"http://{dogear.http}/v1/status") as response:
        return bool(json.load(response)["mirror"]["groups_behind"] == 0)


def _filler(number: int) -> str:
    return f"filler-{number:07}"


def _fill(lab: Lab, groups: int, partitions: int) -> Callable[[int], None]:
    """Gives a function that commits an offset for each of that many groups."""
    topic, ids = lab.topic(partitions=partitions), [_filler(number) for number in range(groups)]
    connection = lab.coordinator(ids[0])
    return lambda offset: commit_alike(
        connection, commit(connection, ids[0], topic, partitions, offset), ids[0], ids[1:]
    )


def _at_size(setting: Setting, groups: int) -> Figures:
    with setting.lab() as lab:
        dogear, write = _dogear(lab), _fill(lab, groups, 100)
        figures: Figures = {}

        def timed(label: str, work: Callable[[], object]) -> None:
            started = time.monotonic()
            work()
            figures[f"{label} s"] = time.monotonic() - started

        timed("adopting all", lambda: write(1))
        until(lambda: _mirror_has_caught_up(dogear), "the mirror to catch up", 600)
        timed("a commit of each", lambda: write(2))
        until(lambda: _mirror_has_caught_up(dogear), "the mirror to catch up", 600)
        before = system.cpu_seconds(dogear.pid)
        time.sleep(15)
        figures["CPU % at rest"] = (system.cpu_seconds(dogear.pid) - before) / 15 * 100
        timed("scrape", lambda: _metrics(dogear))
        figures["resident MB"] = system.resident_memory(dogear.pid) / 2**20
        dogear.kill()
        timed("restart", dogear.start)
        figures["MB after it"] = system.resident_memory(dogear.pid) / 2**20
        last = _filler(groups - 1)
        assert offsets_of(lab.coordinator(last), last) == [2] * 100
    return {f"{groups:,} groups: {label}": value for label, value in figures.items()}


def size(setting: Setting) -> Figures:
    """10,000 and 100,000 groups of 100 offsets each."""
    return _at_size(setting, 10_000) | _at_size(setting, 100_000)


def connections(setting: Setting) -> Figures:
    """Connections that have each made a commit, and are idle. Each takes two of dogear's descriptors."""
    most = min(10_000, system.allow_all_descriptors() * 15 // 32 - 200)
    figures: Figures = {}
    with setting.lab() as lab:
        dogear, topic, group = _dogear(lab), lab.topic(partitions=8), lab.name("group")
        template = commit(lab.coordinator(group), group, topic, 8, 1)
        before, opened = system.resident_memory(dogear.pid), 0
        for count in (most // 10, most):
            for _ in range(count - opened):
                commit_alike(lab.open(template.address), template, group, [group])
            opened, cpu = count, system.cpu_seconds(dogear.pid)
            time.sleep(5)
            figures[f"{count:,} idle: KB each"] = (system.resident_memory(dogear.pid) - before) / count / 1000
            figures[f"{count:,} idle: CPU %"] = (system.cpu_seconds(dogear.pid) - cpu) / 5 * 100
    return figures


def _p99_during(plan: list[load.Exchange], disturb: Callable[[], object]) -> float:
    with ThreadPoolExecutor(1) as pool:
        measured = pool.submit(load.typical, plan, 1)
        while not measured.done():
            disturb()
        return measured.result().p99_us


def _counter(dogear: Dogear, name: str) -> float:
    return sum(float(line.split()[-1]) for line in _metrics(dogear).splitlines() if line.startswith(name))


def disturbed(setting: Setting) -> Figures:
    """The p99 of 64 synchronous committers beside a million other offsets, which each compaction writes again."""
    with setting.lab() as lab:
        dogear, (_, plan) = _dogear(lab), committers(lab)
        bulk = [fetch_of(lab, dogear.address(1), 1000)]
        load.run(plan, 1, 5)
        quiet = load.typical(plan, 1).p99_us
        write = _fill(lab, 2000, 500)
        write(1)
        until(lambda: _mirror_has_caught_up(dogear), "the mirror to catch up", 600)
        compactions = _counter(dogear, "dogear_log_compactions_total")
        compacting = _p99_during(plan, lambda: time.sleep(0.1))
        assert _counter(dogear, "dogear_log_compactions_total") > compactions, "no compaction ran"
        scraped = _p99_during(plan, lambda: _metrics(dogear))
        fetched = _p99_during(plan, lambda: load.run(bulk, 1, 1))
    return {
        "p99 us, quiet": quiet,
        "p99 us, compacting": compacting,
        "p99 us, scraped without a pause": scraped,
        "p99 us, bulk fetching": fetched,
    }
