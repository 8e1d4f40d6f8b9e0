"""The web page, in headless Chromium."""

import time

import pytest

from harness import partitions
from harness.browser import DOWN, ENTER, ESCAPE, RIGHT
from harness.consumer_groups import NewMember, assignable, settle
from harness.groups import Group
from harness.waiting import until, until_equal

MARKUP = """=1+1 <img src=x onerror="alert('x')"></td><b>&amp; %2F/../?#+"""
COMMITTED = {0: 4, 1: 7, 2: 10}  # By `behind`.


def open_group(browser, dogear, group):
    browser.visit(dogear.http, group=group)
    browser.wait_for("#panel td")


def preview(browser):
    browser.click("#preview")
    browser.wait_for("#plan td")
    return browser.column("#plan", "New")


def test_a_reset_and_its_undo_act_only_after_their_previews(browser, dogear, behind):
    browser.visit(dogear.http)
    browser.fill("#search", behind.id)
    browser.click("#groups a")
    browser.wait_for("#group-figures", "9 records")
    assert browser.column("#panel", "Lag") == ["6", "3", "0"]

    browser.click("#reset")
    assert not browser.texts("#execute")
    assert preview(browser) == ["0", "0", "0"]
    assert not browser.texts("#live-choice")
    behind.proxied.expect(COMMITTED)
    browser.click("#execute")
    browser.wait_for("#group-figures", "30 records")
    behind.proxied.expect({0: 0, 1: 0, 2: 0})

    browser.click("#undo")
    browser.wait_for("#plan", "Reverses the reset")
    assert browser.column("#plan", "New") == ["4", "7", "10"]
    behind.proxied.expect({0: 0, 1: 0, 2: 0})
    browser.click("#execute")
    browser.wait_for("#group-figures", "9 records")
    behind.proxied.expect(COMMITTED)

    browser.click("#tab-history")
    browser.wait_for(".events li:first-child", "Undo#")
    browser.wait_for(".events li:nth-child(2)", "by web page")
    browser.click(".events li:nth-child(2) button")
    browser.wait_for("#plan td")
    browser.click("#execute")
    behind.proxied.wait_for({0: 0, 1: 0, 2: 0})


def test_every_form_of_reset_has_a_preview_which_an_edit_drops(browser, dogear, behind, tmp_path):
    (tmp_path / "offsets.csv").write_text(f"{behind.topic.name},1,2\n")
    open_group(browser, dogear, behind.id)
    browser.click("#reset")
    browser.choose("[name=to]", "datetime")
    browser.run("document.querySelector('[name=datetime]').value = '2020-01-01T00:00'")
    assert preview(browser) == ["0", "0", "0"]
    for form, fields, expected in [
        ("latest", {}, ["10", "10", "10"]),
        ("current", {}, ["4", "7", "10"]),
        ("shift", {"shift": "-3"}, ["1", "4", "7"]),
        ("duration", {"amount": str(int(time.time() / 60) - 1)}, ["0", "0", "0"]),
        ("offset", {"offset": "5", "partitions": "0, 2"}, ["5", "5"]),
        ("file", {"file": str(tmp_path / "offsets.csv")}, ["2"]),
    ]:
        browser.choose("[name=to]", form)
        assert not browser.texts("#plan td, #execute")
        for name, text in fields.items():
            browser.fill(f"[name={name}]", text)
        assert preview(browser) == expected, form
    browser.click("#execute")
    behind.proxied.wait_for(COMMITTED | {1: 2})


def test_offsets_keep_all_64_bits(browser, dogear, group):
    group.proxied.commit({0: 2**62 + 1})
    open_group(browser, dogear, group.id)
    assert browser.column("#panel", "Offset") == [f"{2**62 + 1:,}"]
    browser.click("#reset")
    browser.choose("[name=to]", "offset")
    browser.fill("[name=offset]", f"{2**63}{ENTER}")
    browser.wait_for("#change-error", "does not fit")
    browser.run("const send = fetch; fetch = (to, how) => ((window.sent ??= how.body), send(to, how))")
    browser.fill("[name=offset]", str(2**53 + 1))
    preview(browser)
    assert f'"value":{2**53 + 1},' in browser.run("return sent")


def test_a_running_group_is_paused_and_reset_only_by_choice(browser, dogear, workload):
    work = workload(1)
    work.append(5)
    consumer = work.consumer("confluent", "reader")
    work.wait_for_commits(5)
    open_group(browser, dogear, work.group)

    browser.click("#pause")
    browser.click("#hold-confirm")
    browser.wait_for("#group-badges", "paused")
    until(lambda: not consumer.partitions, "the member to lose its partition")
    browser.click("#pause")
    browser.wait_for("#hold-title", "Resume")
    browser.click("#hold-confirm")
    work.settle(consumer)

    browser.click("#reset")
    preview(browser)
    browser.wait_for("#live-choice", "1 member running")
    browser.wait_for("#disturbed", "1 of the 1 member: reader")
    assert browser.texts("#execute[aria-disabled=true]") == ["Reset live"]
    browser.tab_to("execute")
    browser.press(ENTER)
    browser.wait_for("#live-missing", "Tick “Do it live”")
    assert (browser.focus(), work.committed()) == ("live", {0: 5})
    browser.click("#live")
    assert not any(browser.texts("#live-missing"))
    browser.click("#execute")
    assert consumer.wait_for_records(10)[5:] == consumer.records[:5]
    browser.click("#tab-timeline")
    browser.wait_for(".cause", "client “reader” joined")


def test_the_keyboard_is_enough_and_updates_leave_focus_and_selection_alone(browser, dogear, behind, new_group):
    other = new_group()
    other.proxied.commit({0: 9})
    browser.visit(dogear.http)
    browser.press("/", behind.topic.name)
    until_equal(lambda: browser.texts("#groups a"), [behind.id, other.id])
    browser.press(DOWN)
    browser.run("getSelection().selectAllChildren(document.activeElement)")
    other.proxied.commit({0: 10, 1: 0, 2: 0})
    until_equal(lambda: browser.column("#groups", "Lag"), ["9", "20"])
    assert browser.focus() == browser.run("return String(getSelection())") == behind.id

    browser.press(ENTER)
    browser.wait_for("#panel td")
    browser.press("r", DOWN)
    browser.tab_to("preview")
    browser.press(ENTER)
    browser.wait_for("#plan td")
    browser.tab_to("execute")
    browser.press(ENTER)
    behind.proxied.wait_for({0: 10, 1: 10, 2: 10})
    until_equal(browser.focus, "reset")

    browser.tab_to("tab-partitions")
    browser.press(RIGHT)
    browser.wait_for("#panel", "No members")
    browser.press(ESCAPE)
    assert browser.focus() == behind.id
    browser.tab_to("theme")
    background = "return getComputedStyle(document.body).backgroundColor"
    before = browser.run(background)
    browser.press(ENTER)
    assert browser.run(background) != before


def test_ten_thousand_groups_are_paged_sorted_and_searched(browser, dogear, admin, behind):
    real = until(lambda: admin.get("/v1/lag")["groups"], "a group")[0]
    browser.visit(dogear.http)
    multiply = """const groups = Array.from({length: 10000}, (_, lag) => ({...arguments[0], group: `g${lag}!`, lag}));
        const send = fetch;
        fetch = async (to, how) => (to === "v1/lag" ? Response.json({groups}) : send(to, how));"""
    browser.run(multiply, real)
    browser.wait_for(".pager", "of 10,000")
    assert browser.texts("#groups a") == [f"g{lag}!" for lag in range(9999, 9949, -1)]
    browser.click("[aria-sort] button")
    assert browser.texts("#groups a")[0] == "g0!"
    browser.click(".pager button:last-child")
    assert browser.texts("#groups a")[-1] == "g9999!"
    browser.fill("#search", "G4321")
    assert browser.texts("#groups a") == ["g4321!"]


def test_a_deleted_group_comes_back_from_its_address(browser, dogear, admin, behind):
    admin.do("groups", "delete", behind.id)
    browser.visit(dogear.http, group=behind.id)
    browser.wait_for("#group-notices", "no longer exists")
    browser.wait_for(".events", "Delete")
    browser.click("#undo")
    browser.click("#execute")
    browser.wait_for("#group-figures", "9 records")
    behind.proxied.expect(COMMITTED)

    dogear.stop()
    browser.wait_for("#server-notices", "does not answer")


def test_markup_from_clients_stays_text(browser, dogear, new_group):
    group = new_group(id=MARKUP)
    group.proxied.commit({0: 0}, metadata=MARKUP)
    group.proxied.join(MARKUP)

    def expect_text(selector):
        browser.wait_for(selector, MARKUP)
        assert browser.run("return document.querySelectorAll('b, img[src=x]').length") == 0

    browser.visit(dogear.http)
    browser.fill("#search", "onerror")
    expect_text("#groups a")
    browser.click("#groups a")
    expect_text("#group-title")
    expect_text("#panel td:nth-last-child(2)")
    for tab in ("members", "timeline"):
        browser.click(f"#tab-{tab}")
        expect_text("#panel")
    browser.click("#reset")
    expect_text("#change-group")
    assert preview(browser)


def test_the_search_and_the_filter_outlast_a_reload_and_a_visit_to_a_group(browser, dogear, behind, new_group):
    upstream = new_group()
    upstream.direct.commit({0: 1})
    browser.visit(dogear.http)
    browser.fill("#search", behind.topic.name)
    until_equal(lambda: sorted(browser.texts("#groups a")), sorted([behind.id, upstream.id]))
    browser.click("#filters [data-key=Upstream]")

    def expect_both():
        until_equal(lambda: browser.texts("#groups a"), [upstream.id])
        assert browser.run("return search.value") == behind.topic.name
        assert browser.texts("#filters [aria-pressed=true]") == ["Upstream 1"]

    browser.reload()
    expect_both()
    for go_back in (
        lambda: browser.click("#back"),
        lambda: browser.press(ESCAPE),
        lambda: browser.run("history.back()"),
    ):
        browser.click("#groups a")
        browser.wait_for("#group-title", upstream.id)
        go_back()
        expect_both()

    browser.visit(dogear.http, filter="constructor")
    browser.wait_for("#filters [aria-pressed=true]", "All")


def test_a_group_of_the_consumer_protocol_is_shown_by_its_clients_names(browser, dogear, lab):
    topic, group = assignable(lab, partitions=2), Group(lab)
    partitions.append(lab, topic, 5, range(2))
    members = []
    for name in ("ada", "bob"):
        own = Group(lab, group_id=group.id)
        own.connection.client_id = name
        members.append(NewMember(own, name, topic).join())
        settle(2, *members)
    assert members[0].commit(topic, {0: 2, 1: 2}) == (0, 0)
    open_group(browser, dogear, group.id)
    browser.wait_for("#group-figures", "2 consumer · uniform")
    until_equal(lambda: browser.column("#panel", "Lag"), ["3", "3"])
    assert sorted(browser.column("#panel", "Member")) == ["ada 127.0.0.1", "bob 127.0.0.1"]
    browser.click("#tab-members")
    assert browser.column("#panel", "Client") == ["ada", "bob"]

    members.pop().leave()
    settle(2, *members)
    browser.click("#tab-timeline")
    browser.wait_for(".cause", "removed client “bob”: ")
    assert browser.texts(".cause")[1:] == ["client “bob” joined", "client “ada” joined"]
    browser.click(".events li:first-child summary")
    assert browser.column(".events", "From") + browser.column(".events", "To") == ["bob 127.0.0.1", "ada 127.0.0.1"]

    browser.click("#reset")
    preview(browser)
    browser.wait_for("#disturbed", "1 of the 1 member: ada")
    browser.click("#live")
    browser.click("#execute")
    members[0].await_revocation()
    settle(2, *members)
    assert group.offsets() == {topic.name: {0: 0, 1: 0}}


@pytest.mark.full
@pytest.mark.parametrize("flags", [{"mirror": "off", "lag_interval_ms": 1000}], ids=["not mirrored"])
def test_ten_thousand_real_groups_are_listed_searched_and_opened(browser, dogear, api, lab, topic):
    partitions.append(lab, topic, 10_000)
    prefix = lab.name("many")
    rows = "".join(f"{prefix}-{lag}.,{topic.name},0,{10_000 - lag}\n" for lag in range(10_000))
    api.ask("POST", "/v1/offsets/import?execute=true", rows.encode())
    browser.visit(dogear.http, search=prefix)
    browser.wait_for(".pager", "of 10,000")
    until_equal(lambda: browser.texts("#groups a"), [f"{prefix}-{lag}." for lag in range(9999, 9949, -1)])
    browser.click(".pager button:last-child")
    assert browser.texts("#groups a")[-1] == f"{prefix}-0."
    browser.fill("#search", f"{prefix}-4321.")
    assert browser.column("#groups", "Lag") == ["4,321"]
    browser.click("#groups a")
    browser.wait_for("#group-figures", "4,321 records")
