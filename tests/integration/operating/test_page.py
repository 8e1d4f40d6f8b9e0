"""The web page, in headless Chromium."""

import time
from contextlib import closing
from urllib.parse import urlencode

import pytest

from harness.browser import DOWN, ENTER, ESCAPE, RIGHT, Browser
from harness.waiting import until, until_equal

TOKEN = "a-token-of-some-length"
MARKUP = """=1+1 <img src=x onerror="alert('x')"></td><b>&amp; %2F/../?#+"""
COMMITTED = {0: 4, 1: 7, 2: 10}  # By `behind`.


@pytest.fixture(scope="module")
def chromium():
    with closing(Browser()) as browser:
        yield browser


@pytest.fixture
def browser(chromium, dogear):
    """Fails the test if the page throws, or breaks its content security policy."""
    yield chromium
    chromium.open("about:blank")
    assert chromium.errors() == []


def url(dogear, **fragment):
    return f"http://{dogear.http}/#{urlencode(fragment)}"


def open_group(browser, dogear, group):
    browser.open(url(dogear, group=group))
    browser.wait_for("#panel td")


def preview(browser):
    browser.click("#preview")
    browser.wait_for("#plan td")
    return browser.column("#plan", "New")


def test_a_reset_and_its_undo_act_only_after_their_previews(browser, dogear, behind):
    browser.open(url(dogear))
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
    browser.click("#live")
    browser.click("#execute")
    assert consumer.wait_for_records(10)[5:] == consumer.records[:5]
    browser.click("#tab-timeline")
    browser.wait_for(".events", "reader")


def test_the_keyboard_is_enough_and_updates_leave_focus_and_selection_alone(browser, dogear, behind, new_group):
    other = new_group()
    other.proxied.commit({0: 9})
    browser.open(url(dogear))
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
    browser.open(url(dogear))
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
    browser.open(url(dogear, group=behind.id))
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

    browser.open(url(dogear))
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


def test_the_token_is_asked_for_until_it_is_right_and_kept_for_the_tab(browser, dogear, behind, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    dogear.stop()
    dogear.flags["http_token_file"] = tmp_path / "token"
    dogear.start()
    browser.open(url(dogear, group=behind.id))
    browser.fill("#token", "wrong" + ENTER)
    browser.wait_for("#token-error", "refused")
    browser.fill("#token", TOKEN + ENTER)
    browser.wait_for("#panel td")
    browser.reload()
    browser.wait_for("#panel td")
    assert not browser.texts("#sign-in")
    assert TOKEN not in browser.run("return JSON.stringify(localStorage) + document.cookie + location")


def test_a_conflict_shows_both_sides(browser, dogear, behind):
    behind.direct.wait_for(COMMITTED)
    behind.direct.commit({1: 9})
    browser.open(url(dogear, group=behind.id))
    browser.wait_for("#differences td")
    titles = ("Partition", "In dogear", "On the cluster", "Keeping dogear's", "Keeping the cluster's")
    assert [browser.column("#differences", title) for title in titles] == [
        ["1"],
        ["7"],
        ["9"],
        ["repeats 2"],
        ["skips 2"],
    ]
