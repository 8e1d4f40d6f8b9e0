"""Answers that a real broker gives only for a moment, or only at great cost, as dogear's own client takes them."""

import time

import pytest

from harness.fake_broker import FakeBroker
from harness.wire import api_key, codec

UNKNOWN_TOPIC, DESCRIBE, READ, DELETE = 3, 1 << 8, 1 << 3, 1 << 6


class ScriptedBroker(FakeBroker):
    """Gives the same reply to every request of a kind, but hangs up while it is away."""

    def __init__(self):
        super().__init__(ConsumerGroupDescribe=-1)
        self.node = {"NodeId": 1, "Host": self.address.host, "Port": self.address.port}
        self.cluster = {"Brokers": [self.node], "ClusterId": "scripted", "ControllerId": 1}
        self.away_until = 0
        self.replies = {
            "Metadata": lambda: self.cluster,
            "FindCoordinator": self.as_coordinator,
            "DescribeConfigs": lambda: {"Results": [{"ResourceType": 4, "ResourceName": "1"}]},
        }

    def as_coordinator(self):
        return self.node | {"Coordinators": [self.node | {"Key": group} for group in ("g", "huge")]}

    def answer(self, key, version):
        if time.monotonic() < self.away_until:
            return None
        for api, reply in self.replies.items():
            if key == api_key(api):
                response = codec(api + "Response", version)
                body = reply()
                return b"\0" * response.flexible + (body if isinstance(body, bytes) else response.encode(body))
        return super().answer(key, version)


@pytest.fixture
def broker():
    with ScriptedBroker() as one:
        yield one


@pytest.mark.full  # The check retries for ten seconds.
def test_a_topic_is_not_missing_on_the_word_of_a_broker_that_lists_no_brokers(check, broker):
    def forget_everything():  # The check reads the settings just before it looks for the topic.
        unknown = [{"Name": "log", "ErrorCode": UNKNOWN_TOPIC}]
        broker.replies["Metadata"] = lambda: broker.cluster | {"Brokers": [], "Topics": unknown}
        return settings()

    settings, broker.replies["DescribeConfigs"] = broker.replies["DescribeConfigs"], forget_everything
    checked = check('observe_only = true\n[storage]\nmode = "replicated"\ntopic = "log"', upstream=str(broker.address))
    assert checked.results["log topic"] == "failed"
    assert "has just started" in checked.details["log topic"]


@pytest.mark.full
def test_an_answer_that_skips_a_topic_is_a_failure(check, broker):
    broker.replies |= {
        "Metadata": lambda: broker.cluster | {"Topics": [{"Name": "last"}]},
        "ListGroups": dict,
        "DescribeGroups": lambda: {"Groups": [{"GroupId": "dogear-config-check"}]},
    }
    checked = check("", upstream=str(broker.address))
    assert "answer is incomplete" in checked.details["topic rights"]


@pytest.mark.full
def test_a_coordinator_may_return_after_calls_to_it_have_timed_out(check, broker):
    def list_and_leave():
        coordinator.away_until = time.monotonic() + 7  # A call waits for five seconds, and is then made again.
        return {"Groups": [{"GroupId": "g"}]}

    with ScriptedBroker() as coordinator:
        coordinator.node["NodeId"] = 2
        broker.cluster["Brokers"].append(coordinator.node)
        rights = {"GroupId": "g", "AuthorizedOperations": READ | DELETE}
        broker.replies |= {"FindCoordinator": coordinator.as_coordinator, "ListGroups": dict}
        coordinator.replies = broker.replies | {
            "ListGroups": list_and_leave,
            "DescribeGroups": lambda: {"Groups": [rights]},
            "OffsetFetch": lambda: {"Groups": [{"GroupId": "g"}]},
        }
        checked = check("", "--groups", "g", upstream=str(broker.address))
    assert checked.results["group rights"] == "ok"


@pytest.mark.release_build
def test_a_group_of_100_000_partitions_is_read_within_a_calls_timeout(check, broker):
    rows = [{"PartitionIndex": index, "CommittedOffset": 1} for index in range(100_000)]
    # Encoded beforehand, or Python's seconds would count against the timeout.
    fetched = codec("OffsetFetchResponse", 8).encode(
        {"Groups": [{"GroupId": "huge", "Topics": [{"Name": "wide", "Partitions": rows}]}]}
    )
    rights = {"GroupId": "huge", "GroupState": "Empty", "AuthorizedOperations": READ | DELETE}
    topics = [{"Name": name, "TopicAuthorizedOperations": DESCRIBE} for name in ("dogear-config-check", "wide")]
    broker.replies |= {
        "Metadata": lambda: broker.cluster | {"Topics": topics},
        "ListGroups": lambda: {"Groups": [{"GroupId": "huge", "GroupState": "Empty"}]},
        "DescribeGroups": lambda: {"Groups": [rights]},
        "OffsetFetch": lambda: fetched,
    }
    checked = check("", "--groups", "huge", upstream=str(broker.address))
    assert 'lacks READ on the groups\' topics "wide"' in checked.details["topic rights"]
