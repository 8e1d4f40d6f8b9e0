"""Runs the commands of docs/guides/incident.md, in the situations that it describes."""

import re
import shlex

from harness.dogear import CHECKOUT
from harness.sides import Side
from harness.waiting import until, until_equal
from harness.workload import span


def test_every_command_of_the_runbook_does_what_it_says(workload, kafka, direct, dogear, admin):
    work = workload(1)
    page = (CHECKOUT / "docs/guides/incident.md").read_text()
    blocks = iter(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))

    def next_step():
        lines = [shlex.split(line.replace("orders", work.group), comments=True) for line in next(blocks).splitlines()]
        assert {words[0] for words in lines} == {"dogear"}
        return "".join(admin.do(*words[1:]) for words in lines)

    work.append(12)
    assert work.take("java", 2) == span(0, 2)
    assert "1 groups released" in next_step()
    assert work.take("java", 2, bootstrap=kafka.bootstrap) == span(2, 4)
    assert "no group is pinned" in next_step()
    assert work.take("java", 2) == span(4, 6)

    until_equal(lambda: work.committed(direct), {0: 6})
    dogear.kill()
    outside = work.java("outside", bootstrap=kafka.bootstrap, limit=2)
    assert outside.wait_for_records(2) == span(6, 8)
    dogear.start()
    until_equal(lambda: admin.owner(work.group), "upstream")
    outside.close()
    direct_again = work.java("direct", bootstrap=kafka.bootstrap, limit=0)
    work.settle(direct_again)
    back = work.java("back", limit=2)
    until(lambda: len(work.describe(direct)["Members"]) == 2, "both members")
    direct_again.close()
    assert back.wait_for_records(2) == span(8, 10)
    work.settle(back)
    said = next_step()
    assert "ready to adopt" in said and "adopted, with 1 members" in said
    back.close()
    until_equal(lambda: work.committed(direct), {0: 10})

    Side(direct, work.group, work.topic).commit({0: 3})
    admin.wait_for_conflict(work.group)
    assert next_step().count("repeats 7") == 2
    assert "keeping dogear's offset" in next_step()
    assert work.committed() == {0: 10}
    assert "merge" in next_step()
    assert work.committed() == {0: 3}
    assert next(blocks, None) is None
