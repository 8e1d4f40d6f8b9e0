"""Every scenario gets the same answers through dogear as from Kafka itself."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

import scenarios
from harness.dogear import Dogear
from harness.scenario import discover

AT_ONCE = 8  # Scenarios mostly wait.


@pytest.fixture(scope="session")
def played():
    """For each kind of cluster: each scenario's two transcripts, and dogear's log."""
    return {}


def play_selected(session, kafka, kind):
    parameters = [item.callspec.params for item in session.items if "played" in item.fixturenames]
    selected = [one["scenario"] for one in parameters if one["kind"] == kind]
    alone = session.config.option.kafka_only
    started = nullcontext(kafka) if alone else Dogear(kafka.bootstrap, config=kafka.dogear_config)
    with started as front, ThreadPoolExecutor(AT_ONCE) as pool:
        pairs = pool.map(lambda one: (one.play(kafka, kafka), one.play(kafka, front)), selected)
        return dict(zip(selected, pairs, strict=True)), "" if alone else front.log


@pytest.mark.parametrize(
    ("kind", "scenario"), [pytest.param(one.cluster, one, id=one.name) for one in discover(scenarios)]
)
def test_scenario(request, played, kafka, kind, scenario):
    if kind not in played:
        played[kind] = play_selected(request.session, kafka, kind)
    transcripts, log = played[kind]
    expected, actual = transcripts[scenario]
    if request.config.option.show:
        with request.getfixturevalue("capsys").disabled():
            print(f"\n{scenario.name}", *expected.lines, sep="\n  ")
    if actual.failure:
        print(log[-2000:])
    if problems := actual.problems(expected):
        pytest.fail("\n".join(problems), pytrace=False)
