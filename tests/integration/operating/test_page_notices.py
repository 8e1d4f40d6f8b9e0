"""What the web page says about a group that is in trouble, under a policy, or the cluster's."""

import time

import pytest
from test_page import COMMITTED, open_group

from harness import partitions
from harness.consumer_groups import assignable, stable_group
from harness.groups import Group, committing, fetching
from harness.waiting import until, until_equal

TOPIC_RESOURCE, HOUR_MS = 2, 3_600_000
NOT_RECORDED = "This is not recorded while the cluster coordinates the group."


@pytest.fixture
def expect_badges(browser, dogear, admin):
    """Opens the list once it has that many badges for the group, which spares the wait for a refresh."""

    def count(group):
        rows = (one for one in admin.get("/v1/lag")["groups"] if one["group"] == group)
        return sum(len(one["warnings"]) + bool(one["conflict"]) for one in rows)

    def expect(group, *badges):
        until_equal(lambda: count(group), len(badges))
        browser.visit(dogear.http, search=group)
        until_equal(lambda: sorted(browser.texts("#groups td:first-child .badge")), list(badges))

    return expect


def test_a_conflict_shows_both_sides(browser, expect_badges, admin, behind):
    behind.direct.wait_for(COMMITTED)
    behind.direct.commit({1: 9})
    admin.do("groups", "adopt", behind.id, "--dry-run")  # It compares both sides now, and the mirror only later.
    expect_badges(behind.id, "conflict")
    browser.click("#groups a")
    browser.wait_for("#group-notices .bad", "Conflict: ")
    browser.wait_for("#differences td")
    titles = ("Partition", "In dogear", "On the cluster", "Keeping dogear's", "Keeping the cluster's")
    cells = [cell for title in titles for cell in browser.column("#differences", title)]
    assert cells == ["1", "7", "9", "repeats 2", "skips 2"]


@pytest.mark.parametrize("flags", [{"config": "coordinator.offset.metadata.max.bytes = 9000"}], ids=["longer metadata"])
def test_a_failing_mirror_has_notices(browser, dogear, group):
    group.proxied.commit({0: 0}, "m" * 5000)  # The cluster takes less.
    open_group(browser, dogear, group.id)
    for where in ("#server-notices", "#group-notices"):
        browser.wait_for(where, "The mirror is failing")


def test_offsets_that_expire_soon_have_a_notice(browser, expect_badges, group):
    group.proxied.group().commit(committing(group.topic, {0: 0}), version=4, RetentionTimeMs=3 * HOUR_MS // 2)
    expect_badges(group.id, "expiring")
    browser.click("#groups a")
    browser.wait_for("#group-notices", "Offsets expire in 1 h")
    browser.wait_for("#group-figures", "offsets expire 2")


def test_guard_rails_are_shown_with_what_they_did(browser, dogear, admin, lab):
    topic, group = assignable(lab, partitions=2), Group(lab)
    partitions.append(lab, topic, 3, range(2))
    rails = ("--new-partitions", "earliest", "--start", "earliest", "--foreign-commits", "record", "--calm", "5s")
    admin.do("policy", "set", group.id, *rails)
    [ada] = stable_group(group, topic, 2, "ada")
    group.offsets([fetching(topic)])
    ada.commit(lab.topic("unassigned"), {0: 0})
    admin.do("policy", "set", group.id, "--start", "2020-06-15T12:00:00")
    admin.do("offsets", "reset", group.id, "--all-topics", "--to-current", "--live", "--execute")
    browser.visit(dogear.http, group=group.id, tab="history")
    for fact in ("from their beginning", "Stored, and listed in the history"):
        browser.wait_for("#steering", f"{fact} by policy {group.id}")
    browser.wait_for("#steering", "Starts at 2020-06-1")
    assert browser.texts("#steering button") == ["Set…"], "to remove the policy would remove more than calm"
    browser.wait_for(".events li", "First offsets")
    browser.wait_for(".events li", "It was stored, and is listed here, since the member does not own the partition.")
    browser.wait_for(".events li:first-child", "No change")
    assert browser.texts(".events li:first-child button") == ["Restore to here…"]


def test_retention_and_an_offset_past_the_end_are_shown(browser, expect_badges, lab, group):
    topic = {"ResourceType": TOPIC_RESOURCE, "ResourceName": group.topic.name}
    setting = {"Name": "retention.ms", "Value": str(24 * HOUR_MS)}
    with lab.connect() as broker:
        broker.call("IncrementalAlterConfigs", 1, Resources=[topic | {"Configs": [setting]}])
        wanted = [topic | {"ConfigurationKeys": [setting["Name"]]}]
        until(lambda: setting["Value"] in str(broker.call("DescribeConfigs", 4, Resources=wanted)), "the retention")
    partitions.append(lab, group.topic, 3, time_ms=int(time.time() * 1000 - 20.5 * HOUR_MS))
    group.proxied.commit({0: 1, 1: 50})
    expect_badges(group.id, "near retention", "past log end")
    browser.click("#groups a")
    browser.wait_for("#group-notices", "Retention may delete unread records of partition 0")
    browser.wait_for("#group-figures", "deleted in 3 h")
    assert browser.column("#panel", "Deleted in")[0].startswith("3 h")


def test_a_group_of_the_cluster_says_what_it_lacks_and_is_adopted(browser, dogear, admin, group):
    group.direct.commit({0: 0})
    member = group.direct.join("past")
    browser.visit(dogear.http, group=group.id)
    browser.wait_for("#adoption", "First point its members at dogear")
    browser.wait_for("#adoption", "Not yet through dogear: 1 of 1 member (past")
    assert browser.texts("#group-actions [aria-disabled=true]")[-3:] == ["Restore…", "Undo…", "Reset offsets…"]
    assert not browser.texts("#steering")
    for tab in ("holders", "timeline", "history"):
        browser.click(f"#tab-{tab}")
        until_equal(lambda: browser.texts("#panel .empty"), [NOT_RECORDED])

    member.leave()
    browser.reload()
    browser.wait_for("#adoption", "It has no members now")
    browser.click("#adopt")
    browser.click("#hold-confirm")
    browser.wait_for("#toast", "Adopted")
    until_equal(lambda: browser.texts("#adoption"), [])
    assert admin.owner(group.id) == "local"
    browser.wait_for("#panel", "Nothing was reset")


@pytest.mark.full  # dogear first waits to hear from the member.
def test_a_group_whose_members_connect_directly_is_adopted_only_by_force(browser, dogear, admin, group):
    group.direct.commit({0: 0})
    group.direct.join("past")
    browser.visit(dogear.http, group=group.id)
    browser.click("#adopt")
    browser.click("#hold-confirm")
    browser.wait_for("#hold-error", "1 of 1 members connect to the cluster directly")
    assert admin.owner(group.id) == "upstream" and "--force" not in browser.texts("#hold-error")[0]
    browser.click("#force")
    browser.click("#hold-confirm")
    browser.wait_for("#toast", "Adopted")
    assert admin.owner(group.id) == "local"
