"""The real binary, killed at random moments under load."""

import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness.groups import Group, committing, error_codes

KILLS, WRITERS, PARTITIONS, DEPTH = 30, 6, 8, 4


class Writer:
    """Commits one rising number to every partition of two topics, several commits at a time."""

    def __init__(self, lab, topics):
        self.lab, self.topics, self.group = lab, topics, Group(lab)
        self.sent = self.acknowledged = 0
        self.progressed = threading.Event()

    def send(self):
        self.sent += 1
        # The metadata makes the journal grow, so that kills also meet new files and compactions.
        offsets, metadata = dict.fromkeys(range(PARTITIONS), self.sent), str(self.sent).ljust(2000)
        topics = [committing(topic, offsets, metadata) for topic in self.topics]
        self.group.connection.send("OffsetCommit", 9, GroupId=self.group.id, Topics=topics)

    def write_until_killed(self):
        with contextlib.suppress(ConnectionError):
            for _ in range(DEPTH):
                self.send()
            while True:
                assert set(error_codes(self.group.connection.receive())) == {0}
                self.acknowledged = self.sent - DEPTH + 1
                self.progressed.set()
                self.send()

    def check(self):
        self.group.connection = self.lab.coordinator(self.group.id)
        fetched = [one for topic in self.group.fetch()["Groups"][0]["Topics"] for one in topic["Partitions"]]
        assert len(fetched) == PARTITIONS * len(self.topics)
        [(offset, metadata)] = {(one["CommittedOffset"], one["Metadata"].strip()) for one in fetched}
        assert self.acknowledged <= offset <= self.sent
        assert metadata == str(offset)
        self.progressed.clear()


def test_thirty_kills_lose_no_acknowledged_commit_and_tear_none(lab, dogear):
    topics = [lab.topic(partitions=PARTITIONS) for _ in range(2)]
    writers, delays = [Writer(lab, topics) for _ in range(WRITERS)], random.Random(1)
    with ThreadPoolExecutor(WRITERS) as pool:
        for _ in range(KILLS):
            running = [pool.submit(writer.write_until_killed) for writer in writers]
            try:
                assert all(writer.progressed.wait(30) for writer in writers)
                time.sleep(delays.uniform(0, 0.15))
            finally:
                dogear.kill()
                for one in running:
                    one.result()
            dogear.start()
            for writer in writers:
                writer.check()
