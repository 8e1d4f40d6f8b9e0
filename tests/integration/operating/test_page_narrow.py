"""The web page on a phone."""

import pytest

from harness import partitions
from harness.browser import ESCAPE
from harness.consumer_groups import NewMember, assignable, settle
from harness.groups import Group

HEIGHT = 740

# The picture of who held what is meant to scroll, and a name that is too long for its line ends in an ellipsis.
OUT_OF_VIEW = """const width = document.documentElement.clientWidth;
    const isCut = (one) => one.scrollWidth > one.clientWidth + 1 && getComputedStyle(one).overflowX !== "visible";
    return [...document.querySelectorAll("body *")]
      .filter((one) => one.checkVisibility() && !one.closest(".picture, .clipped, .who, select, input"))
      .filter((one) => !one.querySelector(":scope > .picture"))
      .filter((one) => one.getBoundingClientRect().right > width + 1 || isCut(one))
      .map((one) => one.outerHTML.slice(0, 100));"""


@pytest.mark.parametrize("width", [360, *(pytest.param(one, marks=pytest.mark.full) for one in (320, 390, 699))])
def test_nothing_is_off_the_screen(browser, dogear, lab, new_group, width):
    def expect_in_view(selector, text=""):
        browser.wait_for(selector, text)
        assert browser.run(OUT_OF_VIEW) == []

    topic = assignable(lab, name=lab.name("a.topic.with.a.name.that.is.too.long.for.a.line"))
    partitions.append(lab, topic, 10, range(3))
    group = Group(lab, "a-group-with-a-name-that-is-too-long-for-a-line")
    member = NewMember(group, "ada", topic).join()
    settle(3, member)
    member.commit(topic, {0: 4, 1: 7, 2: 2**40})
    upstream = new_group()
    upstream.direct.commit({0: 0})

    with browser.sized(width, HEIGHT):
        browser.visit(dogear.http, search=topic.name)
        expect_in_view("#groups", "past log end")
        browser.click("#groups a")
        expect_in_view("#panel [data-title=Lag]", "6")

        browser.click("#panel [data-key=skip]")
        expect_in_view("#plan td")
        browser.press(ESCAPE)
        browser.click("#reset")
        browser.choose("[name=to]", "datetime")
        expect_in_view("[name=datetime]")
        spare = """const field = document.querySelector("[name=datetime]"), given = field.offsetWidth;
            field.style.width = "max-content";
            return given - field.offsetWidth;"""
        assert browser.run(spare) >= 0
        browser.choose("[name=to]", "offset")
        browser.fill("[name=offset]", "1000")
        browser.click("#preview")
        expect_in_view("#plan [data-title=Note]", "past the end")
        warnings = browser.run("return document.querySelector('#plan-warnings').getBoundingClientRect()")
        assert 0 < warnings["top"] < warnings["bottom"] < HEIGHT
        browser.click("#live")
        browser.click("#execute")
        browser.wait_for("#toast", "Reset done")

        browser.click("#tab-members")
        expect_in_view("#panel td")
        browser.click("#tab-holders")
        expect_in_view(".picture")
        for tab in ("timeline", "history"):
            browser.click(f"#tab-{tab}")
            browser.click("#panel summary")
            expect_in_view("#panel td")

        browser.visit(dogear.http, group=upstream.id)
        expect_in_view("#adoption")
