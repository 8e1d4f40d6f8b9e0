"""Kafka Connect has a group of its own protocol for its workers, and a consumer group for each sink."""

from contextlib import closing

from harness.connect import ConnectWorker
from harness.sides import Side
from harness.waiting import until_equal
from harness.workload import span


def test_a_distributed_worker_runs_a_sink_and_goes_on_after_a_release(workload, lab, direct, dogear, admin, tmp_path):
    work, workers, sink = workload(1), lab.name("workers"), lab.name("sink")
    work.group = f"connect-{sink}"
    work.append(5)
    with closing(ConnectWorker(dogear.bootstrap, workers, tmp_path)) as worker:
        worker.add_sink(sink, work.topic.name)
        work.wait_for_commits(5)
        report = admin.describe(workers)
        assert (report["owner"], report["protocol_type"], report["member_count"]) == ("local", "connect", 1)
        assert admin.owner(work.group) == "local"

        admin.do("groups", "release", "--all")
        work.append(5)
        until_equal(lambda: work.committed(direct), {0: 10})
        until_equal(lambda: Side(direct, workers, work.topic).describe()["GroupState"], "Stable")
        assert worker.records == span(0, 10)
