"""Offsets committed inside transactions. TxnOffsetCommit v0-4 use transaction protocol V1; v5 and later use V2."""

from harness.groups import Group, Member, committing, error_codes, fetching, listed
from harness.lab import Lab
from harness.producers import V1, V2, Producer, as_member, read, settled
from harness.scenario import scenario
from harness.wire import Message, versions


@scenario()
def a_committed_transaction_publishes_its_offsets_at_every_version(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    for version in versions("TxnOffsetCommit"):
        producer = Producer(lab, version)
        producer.add(group)
        offsets = committing(topic, {0: 100 + version}, f"v{version}", epoch=version)
        lab.see(f"v{version}", producer.send(group, offsets))
        lab.see("ended", (producer.end(commit=True), settled(group, topic)))
        lab.see("stored", group.fetch()["Groups"][0]["Topics"])
    lab.see("listed", listed(group.connection, [group]))


@scenario()
def an_aborted_transaction_leaves_the_earlier_offsets(lab: Lab) -> None:
    topic = lab.topic()
    for version in (V1, V2):
        group, producer = Group(lab, f"group{version}"), Producer(lab, version)
        group.commit(committing(topic, {0: 10}))
        for offset, commit in ((20, False), (30, True), (40, False)):
            lab.see(f"staged {offset}", producer.stage(group, topic, {0: offset, 1: offset + 1}))
            lab.see("committed" if commit else "aborted", (producer.end(commit=commit), settled(group, topic)))


@scenario()
def pending_offsets_are_unstable_and_otherwise_invisible(lab: Lab) -> None:
    group, topic, producer = Group(lab), lab.topic(), Producer(lab, V2)
    group.commit(committing(topic, {0: 10, 2: 12}))
    lab.see("staged", producer.stage(group, topic, {0: 20, 1: 21}))
    named = [{"Name": topic.name, "PartitionIndexes": [0, 1, 2]}]
    for require in (False, True):
        for what, topics in (("named", named), ("all", None)):
            reply = group.call("OffsetFetch", 7, GroupId=group.id, Topics=topics, RequireStable=require)
            lab.see(f"{what}, stable={require}", reply)
    lab.see("committed", (producer.end(commit=True), settled(group, topic), read(group, topic, stable=False)))


@scenario()
def a_transaction_that_times_out_releases_its_offsets(lab: Lab) -> None:
    topic, groups = lab.topic(), {version: Group(lab, f"group{version}") for version in (V1, V2)}
    for version, group in groups.items():
        producer = Producer(lab, version, timeout_ms=4000)
        group.commit(committing(topic, {0: 10}))
        lab.see("staged", (producer.stage(group, topic, {0: 20, 1: 21}), read(group, topic, stable=True)))
        producer.connection.close()
    lab.see("after the timeout", tuple(settled(group, topic) for group in groups.values()))


@scenario()
def a_new_producer_with_the_same_id_aborts_and_fences_the_old(lab: Lab) -> None:
    topic = lab.topic()
    for version in (V1, V2):
        group, old = Group(lab, f"group{version}"), Producer(lab, version)
        group.commit(committing(topic, {0: 10}))
        lab.see("staged", old.stage(group, topic, {0: 20}))
        new = Producer(lab, version, old.id)
        lab.see("after the takeover", settled(group, topic))
        lab.see("the old one stages", error_codes(old.send(group, committing(topic, {1: 21}))))
        lab.see("the old one ends", (old.end(commit=True), read(group, topic, stable=True)))
        lab.see("the new one", (new.stage(group, topic, {2: 32}), new.end(commit=True), settled(group, topic)))


@scenario()
def metadata_comes_back_from_a_transaction_intact(lab: Lab) -> None:
    group, topic, producer = Group(lab), lab.topic(), Producer(lab, V2)
    texts = {"null": None, "empty": "", "digits": "17:42|7", "unicode": "größe \0 ✓"}
    texts |= {"longest": lab.alias("x" * 4096, "4096 characters"), "too long": "y" * 4097}
    for offset, (case, text) in enumerate(texts.items()):
        producer.stage(group, topic, {1: offset})
        staged = producer.stage(group, topic, {0: offset}, text)
        lab.see(case, (staged, producer.end(commit=True), settled(group, topic)))
        lab.see(case, group.fetch([fetching(topic, [0])])["Groups"][0]["Topics"][0]["Partitions"][0]["Metadata"])


@scenario()
def a_member_that_is_out_of_date_cannot_stage_offsets(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    member = Member(group, "member", instance="one", topics=(topic,))
    group.form(member)
    faults: dict[str, Message] = {
        "stale generation": {"GenerationIdOrMemberEpoch": member.generation - 1},
        "future generation": {"GenerationIdOrMemberEpoch": member.generation + 1},
        "unknown member": {"MemberId": "nobody", "GroupInstanceId": None},
        "fenced instance": {"MemberId": "nobody"},
    }
    for version in (3, 4, 5, 6):
        producer = Producer(lab, version)
        lab.see(f"v{version}, current", producer.stage(group, topic, {0: version}, **as_member(member)))
        for fault, fields in faults.items():
            lab.see(f"v{version}, {fault}", producer.stage(group, topic, {1: 99}, **as_member(member) | fields))
        lab.see("pending", read(group, topic, stable=True))
        lab.see("committed", (producer.end(commit=True), settled(group, topic)))


@scenario()
def a_producer_without_a_generation_may_stage_in_a_live_classic_group(lab: Lab) -> None:
    group, topic = Group(lab), lab.topic()
    member = Member(group, "member", topics=(topic,))
    group.form(member)
    lab.see("outside a transaction", group.commit(committing(topic, {0: 1})))
    for version in (0, 3, 6):
        producer = Producer(lab, version)
        lab.see(f"v{version}", producer.stage(group, topic, {0: 10 + version}))
        lab.see("committed", (producer.end(commit=True), settled(group, topic)))
    lab.see("the member is undisturbed", member.heartbeat())


@scenario()
def a_transaction_commits_in_the_middle_of_a_rebalance(lab: Lab) -> None:
    group, topic, producer = Group(lab), lab.topic(), Producer(lab, V1)
    member = Member(group, "member", topics=(topic,))
    group.form(member)
    lab.see("staged before", producer.stage(group, topic, {0: 10}, **as_member(member)))
    newcomer = Member(group, "newcomer", instance="two", topics=(topic,))
    newcomer.enter()
    member.await_rebalance()
    lab.coordinated_here(group.id)
    lab.see("staged during", producer.stage(group, topic, {1: 11}, **as_member(member)))
    lab.see("committed", (producer.end(commit=True), settled(group, topic)))
    member.join()
    lab.see("after the rebalance", (newcomer.reply()["ErrorCode"], settled(group, topic)))


@scenario()
def the_later_of_a_plain_and_a_transactional_commit_wins(lab: Lab) -> None:
    topic = lab.topic()
    for commit in (True, False):
        group, producer = Group(lab, f"group-{commit}"), Producer(lab, V2)
        producer.stage(group, topic, {0: 20, 1: 21})
        lab.see("plain commits", group.commit(committing(topic, {0: 10, 1: 11, 2: 12})))
        producer.stage(group, topic, {1: 31, 2: 32})
        lab.see("while open", (read(group, topic, stable=False), read(group, topic, stable=True)))
        lab.see("committed" if commit else "aborted", (producer.end(commit=commit), settled(group, topic)))


@scenario(cluster="three")
def one_transaction_carries_the_offsets_of_two_groups(lab: Lab) -> None:
    left, right, topic = Group(lab, "left"), Group(lab, "right"), lab.topic()
    for version in (V1, V2):
        producer = Producer(lab, version)
        for offset, commit in ((version * 10, True), (99, False)):
            lab.see("staged", (producer.stage(left, topic, {0: offset}), producer.stage(right, topic, {1: offset})))
            lab.see("pending", (read(left, topic, stable=True), read(right, topic, stable=True)))
            lab.see("committed" if commit else "aborted", producer.end(commit=commit))
            lab.see("offsets", (settled(left, topic), settled(right, topic)))


@scenario()
def deleting_a_group_discards_its_pending_offsets(lab: Lab) -> None:
    group, topic, producer = Group(lab), lab.topic(), Producer(lab, V2)
    group.commit(committing(topic, {0: 10}))
    lab.see("staged", producer.stage(group, topic, {0: 20, 1: 21}))
    lab.see("deleted", (group.delete(), read(group, topic, stable=True), listed(group.connection, [group])))
    lab.see("committed", producer.end(commit=True))
    # The next transaction cannot begin until the markers of the last are written.
    lab.see("the next transaction", (producer.stage(group, topic, {2: 32}), producer.end(commit=True)))
    lab.see("offsets", settled(group, topic))
