"""A group's coordinator is away for longer than dogear's own calls wait for it."""

from contextlib import closing

import pytest

from harness.groups import Group, committing
from harness.kafka import Kafka
from harness.lab import Lab
from harness.waiting import until, until_equal


@pytest.mark.full
def test_the_mirror_resumes_when_a_coordinator_that_it_gave_up_on_returns(configure):
    """Without scripts/lib/librdkafka.patch, dogear aborts."""
    with Kafka(2, settings={"offsets.topic.replication.factor": 1}) as kafka, closing(Lab(kafka, kafka)) as direct:

        def on_broker_2():
            name = direct.name("group")
            return direct.coordinator(name).address == kafka.address(2) and name

        dogear = configure(kafka.bootstrap).start()
        name, topic = until(on_broker_2, "a group that broker 2 coordinates"), direct.topic()

        def commit_and_see_the_copy(offset):
            with closing(Lab(kafka, dogear)) as lab:
                Group(lab, group_id=name).commit(committing(topic, {0: offset}))
            until_equal(Group(direct, group_id=name).offsets, {topic.name: {0: offset}}, 60)

        commit_and_see_the_copy(1)
        kafka.stop(2)
        until(lambda: "the mirror is failing" in dogear.log, "a call to time out", 60)
        kafka.start()
        until(lambda: dogear.check_alive() or "the mirror works again" in dogear.log, "the mirror", 90)
        commit_and_see_the_copy(2)
