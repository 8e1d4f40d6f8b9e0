"""The check of a history finds each kind of damage."""

import pytest
from history import NOTHING, Event, History

KEY = ("group", 0)


def at(second, offset, lasting=0.5):
    return Event(KEY, offset, second, second + lasting)


@pytest.fixture
def history():
    """Offsets 1 and 2 are acknowledged. Offset 3 is not, and counts all the same."""
    commits = [at(10, 1), at(20, 2)]
    reads = [at(5, NOTHING), at(11, 1), at(20.2, 1), at(21, 2), at(25, 2), at(31, 2), at(33, 3), at(40, 3)]
    return History([*commits, at(30, 3)], commits, reads, sent=["a", "b"], copied=["b", "a"])


def kinds(history):
    return {problem.partition(":")[0] for problem in history.problems()}


def test_a_sound_history_passes(history):
    assert history.problems() == []
    assert history.longest_silence(10, 30) == pytest.approx(9.2)


def test_a_commit_that_is_never_read_is_lost(history):
    history.reads = [one._replace(offset=1) if one.offset == 2 else one for one in history.reads]
    assert kinds(history) == {"lost commit"}


@pytest.mark.parametrize(
    ("read", "found"),
    [
        (at(20.6, 1, 0.1), "stale read"),  # Behind an acknowledgement.
        (at(35, 2), "stale read"),  # Behind another read.
        (at(50, 2), "lost commit"),
        (at(15, 2, 0.1), "invented offset"),
        (at(50, 4), "invented offset"),
    ],
)
def test_one_wrong_read_is_found(history, read, found):
    history.reads.append(read)
    assert found in kinds(history)


def test_a_commit_that_nobody_read_after_is_no_proof(history):
    history.commits.append(at(50, 4))
    assert kinds(history) == {"unchecked commit"}


@pytest.mark.parametrize(("copied", "found"), [("aba", "copied twice"), ("a", "not copied"), ("abc", "never sent")])
def test_a_wrong_copy_is_found(history, copied, found):
    history.copied = list(copied)
    assert kinds(history) == {found}
