"""Strings that are not UTF-8. A broker reads each malformed sequence as U+FFFD, which takes three bytes."""

from harness.consumer_groups import NewMember, assignable, describe
from harness.groups import Group, Member, committing, error_codes
from harness.lab import Lab, Topic
from harness.producers import Producer, settled
from harness.scenario import scenario
from harness.wire import Message

BAD = b"<\xff\xfe>"
OVERGROWN = b"\xff" * 11_000  # No longer fits the wire once it is replaced.


def with_metadata(topic: Topic, metadata: bytes) -> Message:
    return committing(topic, {}) | {"Partitions": [{"CommittedOffset": 5, "CommittedMetadata": metadata}]}


def with_client_id(group: Group, client_id: bytes) -> None:
    group.connection.client_id = client_id  # type: ignore[assignment]


@scenario()
def offset_metadata_is_replaced_and_then_measured(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    kinds = b"\xed\xa0\x80|\xf0\x9f\x94|\xc0\x80|\xf4\x90\x80\x80|\xe0\x80|\xef\xbf\xbd|\xed\xa0"
    for metadata in (BAD, kinds, b"\xff" * 4096, b"\xff" * 4097, OVERGROWN):
        codes = error_codes(group.commit(with_metadata(topic, metadata)))
        stored = group.fetch()["Groups"][0]["Topics"][0]["Partitions"][0]["Metadata"]
        lab.see(f"{len(metadata)} bytes", (codes, stored[:40], len(stored)))


@scenario()
def transactional_metadata_is_replaced(lab: Lab) -> None:
    group, topic, producer = Group(lab), lab.topic(), Producer(lab)
    producer.add(group)
    lab.see("staged", producer.send(group, with_metadata(topic, BAD)))
    lab.see("ended", (producer.end(commit=True), settled(group, topic), group.fetch()))


@scenario()
def a_classic_members_strings_are_replaced(lab: Lab) -> None:
    for text in (BAD, OVERGROWN):
        for field in ("ClientId", "GroupInstanceId", "ProtocolType", "Protocols", "MemberId", "Reason"):
            if (text, field) == (OVERGROWN, "ProtocolType"):
                continue  # A broker keeps it, and can never answer ListGroups again.
            group, label = Group(lab), f"{field} of {len(text)} bytes"
            timeout = 60_000 if text == BAD else 1000  # Nor can it describe such a member, for as long as that lasts.
            joining: Message = {"GroupId": group.id, "SessionTimeoutMs": timeout, "RebalanceTimeoutMs": timeout}
            joining |= {"ProtocolType": "other", "Protocols": [{"Name": "range"}]}
            if field == "ClientId":
                with_client_id(group, text)
            else:
                joining |= {"GroupInstanceId": "host", field: [{"Name": text}] if field == "Protocols" else text}
            reply = group.call("JoinGroup", 3 if field == "ClientId" else 9, **joining)
            lab.see(label, (reply["ErrorCode"], reply["MemberId"][:4], reply["ProtocolName"]))
            if text == BAD and not reply["ErrorCode"]:
                lab.see(label, group.describe())


@scenario()
def bytes_that_are_replaced_alike_name_the_same_instance(lab: Lab) -> None:
    group = Group(lab)
    group.form(a := Member(group, "a", "<\ufffd\ufffd>"))
    lab.see("heartbeat", a.heartbeat(GroupInstanceId=BAD))
    lab.see("commit", a.commit(committing(lab.topic(), {0: 1}), GroupInstanceId=BAD))
    lab.see("leave", group.call("LeaveGroup", 5, GroupId=group.id, Members=[{"GroupInstanceId": BAD, "Reason": BAD}]))


@scenario()
def a_consumers_strings_are_replaced(lab: Lab) -> None:
    topic = assignable(lab)
    shown = ("MemberId", "InstanceId", "RackId", "ClientId", "SubscribedTopicRegex")
    for text in (BAD, OVERGROWN):
        for field in shown:
            member = NewMember(group := Group(lab), "a", topic)
            if field == "ClientId":
                with_client_id(group, text)
            reply = member.send(**member.joining | ({} if field == "ClientId" else {field: text}))
            members = [{key: one[key] for key in shown} for one in describe(group)["Members"]]
            lab.see(f"{field} of {len(text)} bytes", (reply["ErrorCode"], members))


@scenario()
def an_unknown_assignor_with_the_longest_name_is_refused(lab: Lab) -> None:
    member = NewMember(Group(lab), "a")
    lab.see("refused", member.try_to_join(ServerAssignor="a" * 32_767) != 0)
    lab.see("without it", member.try_to_join())
