"""The web page does what it has shown, once, and says in its own terms what is wrong with a form."""

from test_page import COMMITTED, open_group, preview

from harness import partitions
from harness.browser import ESCAPE
from harness.waiting import until_equal


def set_time(browser, name, text):
    """What keys such a field takes depends on the locale."""
    script = """const field = document.querySelector(arguments[0]);
        field.value = arguments[1];
        field.dispatchEvent(new Event("input", {bubbles: true}));"""
    browser.run(script, f"[name={name}]", text)


def test_a_reset_writes_the_offsets_that_it_showed(browser, dogear, lab, behind):
    open_group(browser, dogear, behind.id)
    browser.click("#reset")
    browser.choose("[name=to]", "latest")
    assert preview(browser) == ["10", "10", "10"]
    partitions.append(lab, behind.topic, 5, range(3))
    browser.click("#execute")
    browser.wait_for("#toast", "Reset done: 2 offsets changed")
    behind.proxied.expect({0: 10, 1: 10, 2: 10})


def test_a_plan_that_no_longer_holds_gives_way_to_one_that_needs_its_own_click(browser, dogear, behind):
    open_group(browser, dogear, behind.id)
    browser.click("#reset")
    browser.choose("[name=to]", "shift")
    browser.fill("[name=shift]", "-2")
    assert preview(browser) == ["2", "5", "8"]
    behind.proxied.commit({0: 6})
    browser.click("#execute")
    browser.wait_for("#change-error", "Here is a new preview")
    [refusal] = browser.texts("#change-error")
    assert refusal.startswith("Nothing was done, since the group has changed") and "from 4 to 6" in refusal
    assert (browser.column("#plan", "New"), browser.focus()) == (["4", "5", "8"], "plan-summary")

    # Now the new plan's button comes to be where the last one's was.
    behind.proxied.commit({0: 7})
    with browser.double_click("#execute"):
        browser.wait_for("#change-error", "from 6 to 7")
        browser.wait_for("#execute")
    assert browser.texts("#execute[aria-disabled=false]")
    behind.proxied.expect(COMMITTED | {0: 7})
    browser.click("#execute")
    behind.proxied.wait_for({0: 5, 1: 5, 2: 8})


def test_a_file_is_refused_if_it_would_no_longer_do_what_was_shown(browser, dogear, lab, behind, tmp_path):
    (tmp_path / "offsets.csv").write_text(f"{behind.topic.name},0,12\n")
    open_group(browser, dogear, behind.id)
    browser.click("#reset")
    browser.choose("[name=to]", "file")
    browser.fill("[name=file]", str(tmp_path / "offsets.csv"))
    assert preview(browser) == ["10"]
    partitions.append(lab, behind.topic, 5)
    browser.click("#execute")
    browser.wait_for("#change-error", "Here is a new preview")
    assert browser.column("#plan", "New") == ["12"]
    behind.proxied.expect(COMMITTED)


def test_warnings_stand_above_the_plan(browser, dogear, behind, new_group):
    def expect_warning(text):
        preview(browser)
        browser.wait_for("#plan > :first-child .notice.warn", text)

    open_group(browser, dogear, behind.id)
    browser.click("#reset")
    preview(browser)
    assert not browser.texts("#plan .notice")
    browser.choose("[name=to]", "datetime")
    set_time(browser, "datetime", "2999-01-01T00:00")
    expect_warning("That time is still to come")
    browser.choose("[name=to]", "offset")
    browser.fill("[name=offset]", "11")
    expect_warning("In 3 of 3 partitions the offset is outside the log")

    browser.visit(dogear.http, group=new_group().id)
    browser.wait_for("#group-notices", "no such group")
    browser.click("#reset")
    browser.fill("[name=topic]", behind.topic.name)
    expect_warning("so this creates it")


def test_a_wrong_field_is_named_in_the_terms_of_the_form(browser, dogear, behind):
    def expect_complaint(name, text):
        browser.click("#preview")
        browser.wait_for("#change-error", text)
        marked = "return [...document.querySelectorAll('[aria-invalid]'), document.activeElement].map(one => one.name)"
        assert browser.run(marked) == [name, name]

    open_group(browser, dogear, behind.id)
    browser.click("#reset")
    browser.choose("[name=to]", "duration")
    browser.fill("[name=amount]", "99999999999999")
    expect_complaint("amount", "99999999999999 minutes ago is before 1970")
    browser.choose("[name=to]", "datetime")
    for year in ("0026", "20266"):
        set_time(browser, "datetime", f"{year}-01-01T00:00")
        expect_complaint("datetime", f"The year {year} looks mistyped")
    browser.choose("[name=to]", "earliest")
    browser.fill("[name=partitions]", "2-1")
    expect_complaint("partitions", "“2-1” is not a partition")

    browser.press(ESCAPE)
    browser.click("#restore")
    set_time(browser, "at", "20266-01-01T00:00")
    expect_complaint("at", "The year 20266 looks mistyped")
    set_time(browser, "at", "2020-01-01T00:00")
    expect_complaint("at", "Choose a later time")


def test_a_double_click_acts_once(browser, dogear, admin, behind):
    behind.proxied.join("ada")
    admin.do("groups", "pause", behind.id)
    open_group(browser, dogear, behind.id)
    spy = """const send = fetch;
        window.posts = window.clicks = 0;
        fetch = (to, how) => ((posts += how.method === "POST"), send(to, how));
        document.body.addEventListener("click", () => clicks++);"""
    browser.run(spy)
    with browser.double_click("#pause"):
        browser.wait_for("#hold-title", "Resume")
    with browser.double_click("#hold-confirm"):
        until_equal(lambda: browser.texts("#hold"), [])
    assert browser.run("return [clicks, posts]") == [2, 1]
    assert not admin.describe(behind.id)["paused"]
