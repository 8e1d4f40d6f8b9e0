"""`dogear verify` convicts each kind of bug for the right reason, and passes services that are correct."""

import pytest

FULL = pytest.mark.full

# The service's traits, the step that shows the bug soonest, and the promise that it breaks.
BUGS = [
    ("commits-first", "stall-write", "nothing_lost"),
    ("one-past", "fail-commit", "commits_within_log"),
    ("dies", "fail-commit", "lives"),
    ("transactional offsets-outside", "kill-before-commit", "nothing_twice"),
    ("keeps-lost-partitions", "scale-out", "commits_go_forwards"),
    ("worker", "stall-write", "nothing_lost"),
    ("ignores-errors", "fail-write", "nothing_lost"),
    ("transactional does-not-rewind", "fail-commit", "nothing_lost"),
    ("quits-its-batch", "scale-in", "nothing_lost"),
    ("seeks-to-end", "rebalance", "nothing_lost"),
    ("one-short", "fail-commit", "commits_reach_end"),
    ("hangs", "fail-commit", "makes_progress"),
]


def options_for(traits):
    return ["--exactly-once"] if "transactional" in traits else ["--patience", "10s"] if "hangs" in traits else []


@pytest.mark.parametrize(
    ("traits", "step", "promise"), [*BUGS[:4], *(pytest.param(*one, marks=FULL) for one in BUGS[4:])]
)
def test_one_step_finds_its_bug(verify, traits, step, promise):
    verdict = verify.judge(traits, "--step", step, *options_for(traits))
    assert (verdict["outcome"], verdict["promise"]) == ("failed", promise), verdict


@FULL
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("traits", "promise"), [(traits, promise) for traits, _, promise in BUGS])
def test_a_whole_run_finds_it_in_any_order(verify, traits, promise, seed):
    verdict = verify.judge(traits, "--seed", seed, *options_for(traits))
    assert (verdict["outcome"], verdict["promise"]) == ("failed", promise), verdict


@pytest.mark.parametrize(
    "traits", ["kip-848", *(pytest.param(one, marks=FULL) for one in ("", "cooperative", "transactional"))]
)
def test_a_correct_service_survives_every_step(verify, traits):
    verdict = verify.judge(traits, "--seed", 1, *options_for(traits))
    assert [one["state"] for one in verdict["steps"]] == ["survived"] * 14, verdict


@FULL
def test_a_service_that_exits_on_purpose_is_started_again(verify):
    assert verify.judge("dies", "--may-exit")["outcome"] == "passed"


@FULL
def test_a_dead_letter_is_an_effect(verify):
    verdict = verify.judge("dead-letters", "--step", "fail-write", "--dead-letter-topic", verify.output + "-dead")
    assert verdict["outcome"] == "passed", verdict


@FULL
def test_one_that_assigns_partitions_itself_is_not_rebalanced(verify):
    verdict = verify.judge("assigns")
    assert (verdict["outcome"], "no rebalance was tried" in verdict["not_judged"][-1]) == ("passed", True), verdict
