"""What clients saw during a run, and the check that a single coordinator could have shown them the same.

Each key has one writer, whose commits follow each other and never go backwards. A commit that was not acknowledged
may count or not.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

NOTHING = -1  # The offset of a key that has no commit.


class Event(NamedTuple):
    key: tuple[str, int]  # Group and partition.
    offset: int
    began: float
    ended: float


@dataclass
class History:
    attempts: list[Event] = field(default_factory=list)  # Every commit, as it begins.
    commits: list[Event] = field(default_factory=list)  # Those that were acknowledged.
    reads: list[Event] = field(default_factory=list)
    sent: list[str] = field(default_factory=list)  # To the copier.
    copied: list[str] = field(default_factory=list)

    def problems(self):
        """Each begins with its kind."""
        attempts, commits, reads = map(_by_key, (self.attempts, self.commits, self.reads))
        found = [
            problem
            for key in sorted(commits.keys() | reads.keys())
            for problem in _problems_of_key(attempts[key], commits[key], reads[key])
        ]
        copies = Counter(self.copied)
        found += [f"copied twice: {value}, {count} times" for value, count in copies.items() if count > 1]
        found += [f"not copied: {value}" for value in self.sent if value not in copies]
        return found + [f"never sent: {value}" for value in copies.keys() - set(self.sent)]

    def longest_silence(self, since, until):
        """The longest that any key went unread between those times."""
        times = [[one.ended for one in reads if since < one.ended < until] for reads in _by_key(self.reads).values()]
        return max(later - earlier for some in times for earlier, later in pairwise([since, *some, until]))


def _by_key(events):
    found = defaultdict(list)
    for event in sorted(events, key=lambda one: one.ended):
        found[event.key].append(event)
    return found


def _highest_before(events):
    """Gives a function from a time to the highest offset among the events that had ended by then."""
    ends, highest = [one.ended for one in events], [NOTHING, *accumulate((one.offset for one in events), max)]
    return lambda time: highest[bisect_left(ends, time)]


def _problems_of_key(attempts, commits, reads):
    acknowledged, shown = _highest_before(commits), _highest_before(reads)
    first_tried = {one.offset: one.began for one in reversed(attempts)}
    last_read = {one.offset: one.ended for one in reads}
    for read in reads:
        if read.offset != NOTHING and first_tried.get(read.offset, read.ended) >= read.ended:
            yield f"invented offset: {read}"
        due = max(acknowledged(read.began), shown(read.began))
        if read.offset < due:
            came_back = last_read.get(due, 0) > read.ended
            yield f"{'stale read' if came_back else 'lost commit'}: {read}, though {due} had been acknowledged or read"
    if commits and not any(read.began > commits[-1].ended for read in reads):
        yield f"unchecked commit: nothing was read after {commits[-1]}"
