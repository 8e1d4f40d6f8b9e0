"""The web page's buttons for single partitions and members, and its picture of who held what."""

from urllib.parse import urlencode

import confluent_kafka
import pytest
from team import CONFLUENT, clients

from harness import partitions
from harness.browser import ENTER
from harness.consumer import Trouble
from harness.groups import committing
from harness.waiting import until_equal

MARKUP = """<img src=x onerror="alert('x')"></td><b>&amp;"""
HOUR_MS = 3_600_000


@pytest.fixture
def client():
    """Unless a test names others."""
    return "confluent"


@pytest.fixture
def visit(browser, dogear):
    def visit(group, tab="partitions"):
        browser.visit(dogear.http, group=group, tab=tab)

    return visit


def button(label, within="#panel"):
    return f'{within} button[aria-label^="{label}"]'


def confirm(browser):
    browser.click("#hold-confirm")
    until_equal(lambda: browser.texts("#hold-error"), [])


def assert_no_markup(browser):
    assert browser.run("return document.querySelectorAll('b, img[src=x]').length") == 0


def holders(browser):
    """Each partition's holders in turn, from the picture's text alternative."""
    return browser.run("""return [...document.querySelectorAll("#holders tbody tr")]
        .map(row => [...row.querySelectorAll("div")].map(one => one.firstChild.textContent))""")


def answer_with(browser, group, timeline, **description):
    """Stands in for a past that would take too long to make."""
    script = """const [timeline, description] = arguments, send = fetch;
        fetch = async (to, how) => {
          if (to.includes("/timeline?")) return Response.json(timeline);
          const answer = await send(to, how);
          return to.startsWith("v1/groups/-?") ? Response.json({...await answer.json(), ...description}) : answer;
        };"""
    browser.run(script, timeline, description)
    browser.run("location.hash = arguments[0]", urlencode({"group": group, "tab": "holders"}))


def entry(ms, moves, count=None):
    moved = [{"topic": "t", "partition": number, "from": old, "to": new} for number, old, new in moves]
    usual = {"duration_ms": 0, "finished": True, "cause": "", "member": None, "waited_for": [], "members": 1}
    return usual | {"began_ms": ms, "moved": moved, "moved_count": count or len(moved)}


def member(name, numbers):
    return {"id": name, "client_id": name, "host": "/h", "assignment": [{"topic": "t", "partitions": list(numbers)}]}


@clients("confluent", among=CONFLUENT)
def test_one_partition_is_paused_resumed_and_reset(browser, visit, new_team):
    team = new_team(2)
    team.form("ada", "bob")
    name, owner = f"{team.work.topic.name}:1", team.owner(1)
    visit(team.group)
    browser.wait_for(button(f"Pause {name}"))
    browser.tab_to(f"Pause {name}")
    browser.press(ENTER)
    browser.tab_to("hold-confirm")
    browser.press(ENTER)
    until_equal(browser.focus, f"Resume {name}")
    assert team.describe()["paused_partitions"] == [{"topic": team.work.topic.name, "partitions": [1]}]
    assert browser.column("#panel", "Status")[1] == "paused"
    browser.wait_for("#steering", name)
    browser.click("#back")
    browser.fill("#search", team.group)  # The cluster has other tests' groups too.
    browser.wait_for("#groups", "partly paused")

    visit(team.group)
    browser.click(button(f"Resume {name}"))
    confirm(browser)
    assert team.describe()["paused_partitions"] == []
    team.settle()

    browser.click(button(f"Reset {name}"))
    browser.click("#preview")
    browser.wait_for("#disturbed", f"1 of the 2 members: {owner.options.name}")
    assert browser.column("#plan", "Partition") == ["1"]
    browser.click("#live")
    browser.click("#execute")
    team.expect([*team.written(), (1, 0), (1, 1)])

    browser.click("#tab-timeline")
    browser.wait_for(".events li", "a live reset")
    assert browser.texts(".events li:last-child .badge") == ["Rebalance"]
    assert browser.texts(".events li:first-child .badge") == ["No rebalance"]

    team.do("groups", "pause", "--topic", team.work.topic.name)
    browser.click(button(f"Resume {team.work.topic.name}:all", "#steering"))
    confirm(browser)
    assert team.describe()["paused_partitions"] == []


def test_a_skip_shows_records_as_text_skips_only_those_and_is_undone(browser, visit, lab, kafka, group):
    producer = confluent_kafka.Producer({"bootstrap.servers": kafka.bootstrap})
    producer.produce(group.topic.name, MARKUP, MARKUP, partition=0, headers={MARKUP: MARKUP})
    producer.produce(group.topic.name, b"\xff" * 1000, None, partition=0, headers={"h": b"\0\1"})
    producer.produce(group.topic.name, "a\u202eb" + "c" * 300, "", partition=0)
    assert producer.flush(30) == 0
    letters = lab.topic(partitions=1)
    group.proxied.commit({0: 0})
    visit(group.id)
    browser.click(button("Skip"))
    browser.wait_for("#plan td")
    assert browser.column("#plan", "Action") == ["skip", "keep", "keep"]
    assert browser.column("#plan", "Key") == [MARKUP, "null", "empty"]
    assert browser.column("#plan", "Headers")[:2] == [f"{MARKUP}={MARKUP}", "h=0x0001"]
    values = [MARKUP, f"0x{'ff' * 32}… 1,000 bytes", f"a\\u202eb{'c' * 251}… 305 bytes"]
    assert browser.column("#plan", "Value") == values
    assert_no_markup(browser)

    group.proxied.commit({0: 1})
    browser.click("#execute")
    browser.wait_for("#change-error", "look again")
    group.proxied.expect({0: 1})

    browser.fill("[name=count]", "2")
    browser.fill("[name=dead_letter_topic]", letters.name)
    assert not browser.texts("#execute")
    browser.press(ENTER)
    browser.wait_for("#plan-summary", "Skips 2 records")
    browser.click("#execute")
    browser.wait_for("#hold-title", "Skipped 2 records")
    group.proxied.expect({0: 3})
    assert partitions.end_offset(partitions.leader(lab, letters), letters) == 2

    browser.click("#hold-confirm")
    browser.wait_for("#plan", "Reverses the skip")
    browser.click("#execute")
    group.proxied.wait_for({0: 1})
    browser.click("#tab-history")
    browser.wait_for(".events li:nth-child(2)", "Skip#")


def test_a_skip_evicts_an_owner_that_does_not_let_go(browser, visit, new_team):
    team = new_team(1)
    team.work.append(2)
    owner = team.work.consumer("librdkafka", "ada", trouble=Trouble("block", 0, 0))
    owner.wait_for_records(1)
    visit(team.group)
    browser.click(button("Skip"))
    browser.wait_for("#disturbed", "ada")
    browser.click("#evict")
    browser.click("#execute")
    browser.click("#hold-cancel")
    browser.click("#tab-members")
    browser.wait_for("#panel", "has yet to let go")
    until_equal(lambda: team.describe()["members"], [])
    assert team.work.committed() == {0: 1}


def test_members_are_drained_and_all_only_by_force(browser, visit, new_team):
    team = new_team(2)
    team.form("ada", "bob")
    team.do("groups", "drain", "--client-id", MARKUP)
    visit(team.group, "members")
    browser.click(button("Drain ada"))
    confirm(browser)
    team.wait_for_shares({"ada": 0, "bob": 2})
    browser.wait_for("#panel tr:first-child", "drained")

    browser.click(button("Drain bob"))
    browser.choose("[name=by]", "client_id")
    browser.fill("[name=client_id]", "b*")
    assert not browser.texts("#force-choice")
    browser.press(ENTER)
    browser.wait_for("#hold-error", "would drain every member")
    assert team.members_that_are("drained") == ["ada"]
    browser.click("#force")
    confirm(browser)
    assert team.members_that_are("drained") == ["ada", "bob"]

    for name, left in (("bob", ["ada"]), ("ada", [])):
        browser.click(button(f"Undrain {name}"))
        confirm(browser)
        assert team.members_that_are("drained") == left
    until_equal(lambda: len(browser.texts(button("Undrain", "#steering"))), 1)
    browser.wait_for("#steering", f"“{MARKUP}” drains no member")
    assert_no_markup(browser)
    browser.click(button("Undrain", "#steering"))
    confirm(browser)
    assert team.describe()["drains"] == []
    until_equal(browser.focus, "group-title")

    browser.click(button("Drain ada"))
    browser.choose("[name=by]", "host")
    browser.click("#hold-confirm")
    browser.click("#force")
    confirm(browser)
    assert team.describe()["drains"] == [{"host": "127.0.0.1"}]


@clients("confluent", among=CONFLUENT)
def test_a_calm_deploy_is_set_up_followed_and_pictured(browser, visit, new_team):
    team = new_team(2)
    ada, bob = team.form("ada", "bob")
    seats = [*ada.partitions, *bob.partitions]
    visit(team.group, "members")
    browser.click(button("Set", "#steering"))
    browser.fill("[name=grace]", "600")
    confirm(browser)
    assert team.describe()["policy"] == {"calm_ms": 600_000, "calm_pattern": team.group}
    browser.wait_for("#steering", f"10 min of grace by policy {team.group}")

    team.stop(ada)
    browser.wait_for("#steering", f":{seats[0]} left by ada. A rebalance in 9 min")
    team.start(MARKUP)
    team.settle()
    team.start("dan")
    browser.wait_for("#panel", "waiting for a seat")
    team.stop(bob)
    team.settle()

    browser.click("#tab-holders")
    browser.wait_for(".legend", "dan")
    browser.wait_for(".legend", MARKUP)
    browser.wait_for(".held text", "dan")
    assert len(browser.texts(".rebalance")) == len(team.timeline()["rebalances"])
    assert_no_markup(browser)
    with browser.sized(360, 700):
        assert browser.run("const page = document.documentElement; return page.scrollWidth - page.clientWidth") == 0
    browser.click("#panel [data-key=text]")
    turns = holders(browser)
    assert turns[seats[0]][-3:] == ["ada", "nobody", MARKUP]
    assert [one for one in turns[seats[1]] if one != "nobody"][-2:] == ["bob", "dan"]

    browser.click(button("Remove", "#steering"))
    confirm(browser)
    assert team.describe()["policy"] == {}


def test_what_cannot_work_is_not_offered(browser, visit, new_group):
    unjoined, upstream = new_group(), new_group()
    unjoined.proxied.commit({0: 0})
    upstream.direct.commit({0: 0})
    upstream.direct.join("past")
    for group, where, reason, offered in (
        (unjoined, "#steering", "no member has joined", ["Skip…", "Reset…"]),
        (upstream, "#adoption", "are unavailable", []),
    ):
        visit(group.id)
        browser.wait_for(where, reason)
        browser.wait_for("#panel td")
        assert browser.texts("#panel td button, #steering button, #pause") == offered


def test_the_picture_follows_static_members_and_says_what_is_not_recorded(browser, dogear, group):
    group.proxied.commit({0: 0})
    browser.open(f"http://{dogear.http}/")
    formed = entry(HOUR_MS, [(number, None, "static-1") for number in range(3)])
    shared = entry(HOUR_MS + 1000, [(1, "static-1", "ada")])
    members = [member("static-2", [0, 2]), member("ada", [1])]
    answer_with(browser, group.id, {"rebalances": [formed, shared], "changes": []}, members=members, offsets=[])
    browser.click("#panel [data-key=text]")
    assert holders(browser) == [["nobody", "static-2"], ["nobody", "static-2", "ada"], ["nobody", "static-2"]]

    first = entry(HOUR_MS, [(number, "old", "ada") for number in range(1000)], count=5000)
    second = entry(5 * HOUR_MS, [(number, "ada", "bob") for number in range(1000)], count=5000)
    browser.open("about:blank")
    browser.open(f"http://{dogear.http}/")
    members = [member("bob", range(5000))]
    answer_with(browser, group.id, {"rebalances": [first, second], "changes": []}, members=members, offsets=[])
    browser.wait_for("#holders .pager", "of 5,000")
    browser.click("#panel [data-key=text]")
    browser.fill("#find-partitions", "t:999")
    assert holders(browser) == [["ada", "bob"]]
    browser.choose("#spell", "all")
    assert holders(browser) == [["old", "ada", "bob"]]
    browser.fill("#find-partitions", "t:1000")
    assert holders(browser) == [["not recorded", "bob"]]


def test_a_skip_that_fences_all_and_a_commit_that_is_ignored_are_explained(browser, visit, lab, group):
    partitions.append(lab, group.topic, 3)
    group.proxied.commit({0: 1})
    group.proxied.join("before")
    visit(group.id)
    browser.click(button("Skip"))
    browser.wait_for("#disturbed", "All members are fenced and have to rejoin, since")
    assert not browser.texts("#evict-choice")
    browser.click("#execute")
    browser.click("#hold-cancel")

    group.proxied.join("after").commit(committing(group.topic, {0: 1}))
    browser.click("#tab-history")
    browser.wait_for(".events li:first-child", "Ignored commit")
    browser.wait_for(".events li:first-child", "not applied, since it came after a reset, a skip or a pause")
    browser.click(".events li:first-child summary")
    assert [browser.column(".events", title) for title in ("The consumer sent", "It stayed at")] == [["1"], ["2"]]
