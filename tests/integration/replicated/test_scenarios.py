"""The conformance scenarios, through HAProxy and two instances. Each connection goes to the other one."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import scenarios
from harness.scenario import discover

AT_ONCE = 8
SAMPLED = {"single": 12, "secured": 4}  # Without --full, one in so many.


@pytest.mark.parametrize(
    ("kind", "one_in"),
    [
        *SAMPLED.items(),
        *(
            pytest.param(kind, 1, marks=pytest.mark.full)
            for kind in sorted({one.cluster for one in discover(scenarios)})
        ),
    ],
)
def test_scenarios_get_kafkas_answers_through_two_instances(plan, kafka, kind, one_in):
    chosen = [one for one in discover(scenarios) if one.cluster == kind][::one_in]
    assert chosen
    deployment = plan(balanced=True).start()

    def play(scenario):
        expected = scenario.play(kafka, kafka)
        return [f"{scenario.name}: {line}" for line in scenario.play(kafka, deployment).problems(expected)]

    with ThreadPoolExecutor(AT_ONCE) as pool:
        problems = [line for lines in pool.map(play, chosen) for line in lines]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
